import csv
import io
import json
import unicodedata
from pathlib import Path

import pytest
from openpyxl import Workbook

from vlbench.data.limits import MAX_CAPTION_LENGTH
from vlbench.errors import UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.captions.custom import Custom
from vlbench.tasks.captions.rows import CaptionRow

from doubles.scripted_captions import Scripted, photo, run

HEADER = ["image", "positive", "negative"]
ROWS = [
    ["photos/1.png", "a café; with “chairs”", 'a dog, a "good" one'],
    ["photos/2.png", "007", "NA"],
    ["photos/1.png", "null", "two\nlines"],
]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def delimited(rows=(HEADER, *ROWS), encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue().encode(encoding)


def as_json(value, **options):
    return json.dumps(value, **options).encode()


def as_workbook(*sheets):
    book, file = Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


FORMS = {
    "clean.csv": delimited(),
    "tabs.tsv": delimited(delimiter="\t"),
    "tabs.txt": delimited(delimiter="\t", encoding="utf-16", lineterminator="\r\n"),
    "semicolons.CSV": b"sep=;\r\n" + delimited(delimiter=";", lineterminator="\r\n"),
    "bom.csv": delimited(encoding="utf-8-sig", quoting=csv.QUOTE_ALL),
    "utf16be.csv": delimited(encoding="utf-16-be"),
    "windows.csv": delimited(encoding="cp1252"),
    "mac.csv": unicodedata.normalize("NFD", delimited().decode()).replace("\n", "\r").encode(),
    "web.csv": delimited().replace(b"a dog", "a\xa0dog".encode()),
    "headings.csv": delimited([[" Image ", "CAPTION", "Negative Caption"], *ROWS]),
    "title.csv": delimited([["My pairs, second try"], [], ["by", "me"], HEADER, *ROWS]),
    "gaps.csv": delimited([HEADER, [], ROWS[0], ["", " ", ""], *ROWS[1:], ["  "], []]),
    "joined.csv": delimited([HEADER, ROWS[0]], "utf-8-sig") + delimited([HEADER, *ROWS[1:]], "utf-8-sig"),
    "padded.csv": delimited([HEADER, *([f" {cell} " for cell in row] + [""] for row in ROWS)]),
    "pandas.csv": delimited([["", *HEADER[::-1], "notes"], *([9, *row[::-1], "x"] for row in ROWS)]),
    "backslashes.csv": delimited().replace(b"photos/", b".\\photos\\"),
    "list.json": as_json(OBJECTS, indent=2),
    "wrapped.json": as_json({"version": 1, "tags": ["x"], "rows": OBJECTS}),
    "keyed.json": as_json(dict(enumerate(OBJECTS))),
    "columns.json": as_json({key: dict(enumerate(row[key] for row in OBJECTS)) for key in HEADER}),
    "arrays.json": as_json([HEADER, *ROWS]),
    "lines.jsonl": b"\r\n\r\n".join(map(as_json, OBJECTS)),
    "lines.json": b"\n".join(map(as_json, OBJECTS)),
    "list.jsonl": as_json(OBJECTS, indent=1),
    "checklist.json": as_json([[image, {"POS": [pos, "x"], "NEG": [neg, "y"]}] for image, pos, neg in ROWS]),
    "book.xlsx": as_workbook(
        [["Notes"]], [["Title"], [], *([None, *row] for row in (HEADER, ROWS[0], [], *ROWS[1:]))]
    ),
}


def items_of(text, name="pairs.csv", **options):
    Path(name).write_text(text, encoding="utf-8")
    return Custom(name, **options).items()


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_rows_of_the_clean_file(name):
    folder = Path("my data").absolute()
    folder.mkdir()
    (folder / name).write_bytes(FORMS[name])
    dataset = Custom(f"my data/{name}")
    assert dataset.name == name.split(".")[0]
    assert dataset.items() == [
        CaptionRow(str(index), (ImageRef(str(folder / image), upright=True),), tuple(captions))
        for index, (image, *captions) in enumerate(ROWS)
    ]


def test_a_run_by_name_with_categories_and_a_chosen_column():
    photo(1)
    Path("pairs.csv").write_text(
        "image,good,negative,Category\nphotos/1.png,1,0,size\nphotos/1.png,0,1,007\n"
    )
    options = {"dataset.path": "pairs.csv", "dataset.columns.positive": "good"}
    result, _ = run(Scripted(), "itc", "custom", **options)
    assert result["run"]["dataset"]["name"] == "pairs"
    assert {name: each["accuracy"] for name, each in result["metrics"]["categories"].items()} == {
        "size": 1,
        "007": 0,
    }


def test_ids_and_a_second_true_caption_are_kept():
    (row,) = items_of("id,filename,caption,caption2,negative_caption\nx7,a.png,b,c,d")
    assert (row.id, row.captions) == ("x7", ("b", "c", "d"))


def test_name_image_root_and_encoding():
    Path("pairs.csv").write_bytes("image,positive,negative\na.png,кот,пёс".encode("cp1251"))
    dataset = Custom("pairs.csv", name=2024, image_root="elsewhere", encoding="cp1251")
    (row,) = dataset.items()
    assert (dataset.name, row.captions) == ("2024", ("кот", "пёс"))
    assert row.images[0].path == str(Path("elsewhere/a.png").absolute())


@pytest.mark.parametrize(("on_disk", "written"), [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD")])
def test_a_non_ascii_file_name_is_found_in_either_unicode_form(on_disk, written):
    path = Path(unicodedata.normalize(on_disk, "café 猫.PNG"))
    path.touch()
    (row,) = items_of(f"image,positive,negative\n{unicodedata.normalize(written, path.name)},a,b")
    assert path.samefile(row.images[0].path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,image,positive,negative\n1,a,b,c\n1,d,e,f", "line 3: the id '1' is used twice"),
        ("id,image,positive,negative\n1,a,b,c\n,d,e,f", "line 3: 'id' is empty"),
        ("image,positive,positive2,negative\na,b,c,d\na,b,,d", "line 3: 'positive2' is empty"),
        ("image,positive,negative\nhttps://example.invalid/a.png,b,c", "line 2: the image is a web address"),
        ("image,caption,text,negative\na,b,c,d", "dataset.columns.positive=HEADING"),
        pytest.param(
            f"image,positive,negative\na,b,{'c' * (2 * MAX_CAPTION_LENGTH)}", "line 2: .* limit", id="long"
        ),
        ('[["a", {"POS": [], "NEG": ["c"]}]]', "entry 0: 'positive' is empty"),
        ('[{"image": "a", "positive": "\\ud83d", "negative": "c"}]', "entry 0: .* surrogate"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(UserError, match=message):
        items_of(text, "pairs.txt")


def test_an_absent_path_or_file_is_named():
    with pytest.raises(UserError, match=r"dataset\.path="):
        Custom()
    with pytest.raises(UserError, match=r"absent\.csv does not exist"):
        Custom("absent.csv").items()
