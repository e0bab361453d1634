import csv
import datetime
import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

from vlbench.data.tables import read_table, workbooks
from vlbench.errors import UserError

COLUMNS = {"image": ["file"], "positive": ["caption"], "negative": ["negative_caption"], "category": ["type"]}
HEADER = ["image", "positive", "negative"]


def read(name, content=None, **options):
    if content is not None:
        Path(name).write_text(content, encoding="utf-8")
    return [list(cells.values()) for _, cells in read_table(name, COLUMNS, ["category"], **options)]


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return book


cells = st.text(
    st.sampled_from("ab \"',;|\t\n\\é猫\u2028") | st.characters(categories=["L", "N", "P"]), max_size=12
)
tables = st.lists(st.lists(cells.map(str.strip).filter(bool), min_size=4, max_size=4), min_size=1, max_size=5)


@given(tables, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.booleans())
def test_what_the_csv_module_writes_is_read_back(rows, separator, encoding, quote_all):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    writer.writerows([list(COLUMNS), *rows])
    Path("t.csv").write_bytes(text.getvalue().encode(encoding))
    assert read("t.csv") == rows


@given(tables, st.booleans())
def test_json_and_json_lines_are_read_back(rows, escaped):
    lines = [json.dumps(dict(zip(COLUMNS, row, strict=True)), ensure_ascii=escaped) for row in rows]
    assert read("t.jsonl", "\n".join(lines)) == read("t.json", f"[{','.join(lines)}]") == rows


@settings(max_examples=15)
@given(tables)
def test_a_workbook_is_read_back(rows):
    workbook(data=[list(COLUMNS), *rows])
    assert read("t.xlsx") == rows


@settings(max_examples=300)
@given(
    st.sampled_from(["", "image,positive,negative\n", "image\tpositive\tnegative\n"]), st.text('a,;\t" \n\0')
)
def test_any_text_gives_whole_rows_or_a_user_error(start, rest):
    with suppress(UserError):
        assert all(all(row[:3]) for row in read("t.csv", start + rest))


@settings(max_examples=300)
@given(
    st.recursive(
        st.sampled_from([None, True, 1.5, "", "a", *HEADER]),
        lambda inner: (
            st.lists(inner, max_size=4)
            | st.dictionaries(st.sampled_from([*COLUMNS, "x"]), inner)
            | st.fixed_dictionaries(dict.fromkeys(HEADER, inner))
        ),
        max_leaves=12,
    )
)
def test_any_json_gives_whole_rows_or_a_user_error(document):
    with suppress(UserError):
        assert all(all(row[:3]) for row in read("t.json", json.dumps(document)))


def test_places_count_lines_as_an_editor_does():
    Path("t.csv").write_text('Title\n\nimage,positive,negative\na.png,"two\nlines",x\n\nb.png,y,z\n')
    assert [place for place, _ in read_table("t.csv", COLUMNS, ["category"])] == [
        "t.csv, line 4",
        "t.csv, line 7",
    ]


def test_json_numbers_keep_their_spelling():
    assert read("t.json", '[{"image": 7, "positive": 1.50, "negative": 1e3, "type": NaN}]') == [
        ["7", "1.50", "1e3", ""]
    ]


def test_tsv_without_quoting_keeps_its_quotes():
    text = 'image\tpositive\tnegative\na.png\t"open sign\tx\nb.png\ta nail of 5"\ty\n'
    assert read("t.tsv", text) == [["a.png", '"open sign', "x", ""], ["b.png", 'a nail of 5"', "y", ""]]


def test_a_long_cell_in_an_unused_column_is_no_obstacle():
    limit = csv.field_size_limit()
    assert read("t.csv", f"image,positive,negative,pixels\na,b,c,{'x' * 200_000}") == [["a", "b", "c", ""]]
    assert csv.field_size_limit() == limit


def test_an_optional_column_prefers_its_own_name():
    assert read("t.csv", "image,positive,negative,type,category\na,b,c,d,e") == [["a", "b", "c", "e"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", '""', "is empty"),
        ("t.csv", "image,positive,negative\n", "no rows"),
        (
            "t.csv",
            "a.png,cat,dog\n",
            "line 1 has no column 'image' or 'positive' or 'negative'; it has 'a.png'",
        ),
        ("t.csv", "Title\nimage;positive;other\na;b;c", "line 2 has no column 'negative'"),
        ("t.csv", "image,positive,caption,negative\na,b,c,d", "'positive' and 'caption' could each be"),
        ("t.csv", "image,positive,negative,negative\na,b,c,d", "'negative' and 'negative' could each be"),
        ("t.csv", "image,positive,negative\na,b,c\na, ,c", "line 3: 'positive' is empty"),
        ("t.csv", "image,positive,negative\na,big, red,blue", "line 2 has 4 cells"),
        ("t.csv", "image,positive,negative,type\na,b,c,\na,big, red,blue,", "line 3 has 5 cells"),
        ("t.csv", "image,positive,negative,type\na,red blue,colour", "line 2 has 3 of the header's 4"),
        ("t.csv", 'image,positive,negative\na,"b,c\nd,e,f', "line 2: a quote is not closed"),
        ("t.csv", 'image,positive,negative\na.png,"b,c\nd.png,5",f', "line 2: a quote is not closed"),
        ("t.csv", "a.png,b,c\nimage,positive,negative\nd.png,e,f", "line 1 looks like data"),
        (
            "t.json",
            '[{"image": "a", "positive": "b", "negative": ["c", "d"]}]',
            "entry 0: 'negative' is a list of 2",
        ),
        ("t.json", '[{"image": "a", "positive": {"en": "b"}, "negative": "c"}]', "'positive' is not text"),
        ("t.json", '{"train": [{}], "test": [{}]}', "several lists of rows: train, test"),
        ("t.json", '{"image": ["a"], "positive": ["b"], "negative": []}', "differ in their rows"),
        ("t.json", "[3]", "entry 0 is not a row"),
        pytest.param("t.json", "[" * 5000 + "]" * 5000, "nested deeper", id="nesting"),
        pytest.param("t.json", "[" * 1_000_000, "nested deeper", id="endless nesting"),
        ("t.jsonl", '{"image": "a"\n{"image": "b"}', "line 1, column 14: not valid JSON"),
        ("t.xlsx", "PK\x03\x04 cut short", "not a readable xlsx workbook"),
        ("t.parquet", "PAR1", "Save it as CSV"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(name, content, message):
    with pytest.raises(UserError) as refusal:
        read(name, content)
    assert str(refusal.value).startswith(name)
    assert message in str(refusal.value)


def test_numbers_in_a_workbook_read_as_excel_shows_them():
    book = workbook(data=[HEADER, ["a", 7, 1.5], ["a", 7, 0.1 + 0.2]])
    book["data"]["B2"].number_format, book["data"]["C2"].number_format = "000", "0.00"
    book.save("t.xlsx")
    assert read("t.xlsx") == [["a", "007", "1.50", ""], ["a", "7", "0.3", ""]]


@pytest.mark.parametrize(
    ("value", "message"), [(datetime.date(2024, 1, 2), "a date"), ("#NAME?", "error #NAME")]
)
def test_a_cell_that_excel_converted_is_refused_only_where_it_is_used(value, message):
    workbook(data=[[*HEADER, "notes"], ["a", "b", "c", value]])
    assert read("t.xlsx") == [["a", "b", "c", ""]]
    workbook(data=[HEADER, ["a", value, "c"]])
    with pytest.raises(UserError, match=f"sheet 'data', row 2: 'positive' .*{message}"):
        read("t.xlsx")


def test_two_sheets_of_rows_need_a_choice():
    workbook(old=[HEADER, list("abc")], new=[HEADER, list("def")])
    with pytest.raises(UserError, match="'old' and 'new'"):
        read("t.xlsx")
    with pytest.raises(UserError, match="Did you mean new"):
        read("t.xlsx", sheet="neww")
    assert read("t.xlsx", sheet="new") == [["d", "e", "f", ""]]


def test_rows_beyond_a_sheets_stated_size_are_read():
    workbook(data=[HEADER, list("abc"), list("def")])
    with zipfile.ZipFile("t.xlsx") as whole, zipfile.ZipFile("understated.xlsx", "w") as understated:
        for name in whole.namelist():
            understated.writestr(name, whole.read(name).replace(b'ref="A1:C3"', b'ref="A1:C2"'))
    book = load_workbook("understated.xlsx", read_only=True)
    assert (book["data"].max_row, len(read("understated.xlsx"))) == (2, 2)
    book.close()


def test_a_workbook_is_measured_unpacked(monkeypatch):
    workbook(data=[HEADER, ["a", "b", "c" * 30_000]])
    monkeypatch.setattr(workbooks, "MAX_FILE_BYTES", 2 * Path("t.xlsx").stat().st_size)
    with pytest.raises(UserError, match="unpacks to more than the limit"):
        read("t.xlsx")
