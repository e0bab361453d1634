import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlbench.data.documents import parse_json, read_json, read_json_lines, read_text
from vlbench.data.limits import MAX_CAPTION_LENGTH, MAX_NESTING, check_caption
from vlbench.errors import UserError
from vlbench.notes import collected

FILE = Path("rows.json")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@given(VALUES, st.sampled_from(MARKED), st.sampled_from(["\n", "\r\n", "\r"]))
def test_json_survives_every_encoding_and_line_end(value, encoding, line_end):
    text = json.dumps(value, ensure_ascii=False, indent=1).replace("\n", line_end)
    FILE.write_bytes(f"\ufeff{text}".encode(encoding))
    assert read_json(FILE) == value


@given(st.lists(VALUES, max_size=4))
def test_json_lines_keep_their_numbers_past_blank_lines(values):
    values.append("a\u2028b\x85c")
    FILE.write_text("".join(f"{json.dumps(v, ensure_ascii=False)}\r\n \n" for v in values), encoding="utf-8")
    assert read_json_lines(FILE) == [(2 * index + 1, value) for index, value in enumerate(values)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "cp1252"])
def test_text_without_a_mark(encoding, capsys):
    text = "image,positive\na.jpg,Größe: the café’s “Étagère”… 5 €\n"
    FILE.write_bytes(text.encode(encoding))
    assert read_text(FILE) == text
    assert ("Windows-1252" in capsys.readouterr().err) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("text", "encoding"), [("кот", "cp1251"), ("红色的汽车", "gbk"), ("ねこ", "shift_jis")]
)
def test_another_script_is_read_with_a_note(text, encoding):
    FILE.write_bytes(f"caption\n{text}".encode(encoding))
    with collected() as notes:
        assert read_text(FILE) == read_text(FILE, encoding) == f"caption\n{text}"
    assert len(notes) == 1 and f"as in '{text}'" in notes[0] and "dataset.encoding" in notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late_in_a_long_file(encoding):
    text = "image,caption\n" + "a.png,a dog\n" * 30_000 + "b.png,a café table\n"
    FILE.write_bytes(text.encode(encoding))
    assert read_text(FILE) == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b'[\n1,\n"a" 2]', "line 3, column 5"),
        (b'{"7": 1, "8": 2, "7": 3}', "key '7' appears twice"),
        (b"9" * 5000, "thousands of digits"),
        (b"[" * 100_000, "limit of 100 levels"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        ("[1]".encode("utf-16")[:-1], "not valid UTF-16"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_cause(content, cause):
    FILE.write_bytes(content)
    with pytest.raises(UserError, match=rf"rows\.json.*{cause}"):
        read_json(FILE)


def test_a_bad_line_is_named():
    FILE.write_text('{"a": 1}\n\n{"a": }')
    with pytest.raises(UserError, match="line 3, column 7"):
        read_json_lines(FILE)


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_nesting_is_refused_just_past_the_limit(opening, closing):
    assert parse_json(opening * MAX_NESTING + "1" + closing * MAX_NESTING, FILE)
    with pytest.raises(UserError, match="nested deeper"):
        parse_json(opening * (MAX_NESTING + 1) + "1" + closing * (MAX_NESTING + 1), FILE)


def test_numbers_can_stay_as_written():
    assert parse_json("[1.50, 7, 1e3]", FILE, numbers_as_text=True) == ["1.50", "7", "1e3"]


def test_a_caption_is_refused_just_past_the_limit():
    check_caption("a" * MAX_CAPTION_LENGTH, "pairs.csv, line 2")
    with pytest.raises(UserError, match=r"pairs\.csv, line 2.*limit is 100,000"):
        check_caption("a" * (MAX_CAPTION_LENGTH + 1), "pairs.csv, line 2")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_utf8_is_never_taken_for_anything_else(text):
    FILE.write_bytes(text.encode())
    assert read_text(FILE) == text


@pytest.mark.parametrize("word", ["jalapeño", "café", "20°", "m²", "naïve “x”"])
def test_western_text_is_read_with_a_note(word):
    FILE.write_bytes(f"caption\n{word}".encode("cp1252"))
    with collected() as notes:
        assert read_text(FILE) == f"caption\n{word}"
    assert len(notes) == 1 and "Windows-1252" in notes[0] and word in notes[0]
