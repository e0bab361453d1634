"""One table goes to every task, in every form and with every shared option, and a perfect model scores 100%."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pytest

import vlbench
from vlbench.interfaces.judge import Answer, Picture

from doubles import toys
from doubles.file_server import serving_hub
from doubles.packed_files import tar_of
from doubles.zero_shot import COLOURS, Colours, png, write

NAMES = list(COLOURS)


@dataclass(frozen=True)
class Case:
    """What a task adds to the table."""

    model: Callable
    """Makes a model that is right wherever the cells are true."""
    cells: Callable
    """Gives the task's cells for the photo of a colour, stating that it is of the colour `stated`."""
    renamed: str
    """A column of the task, which the test gives an unusual heading."""
    files: tuple = ("image",)
    """The columns that name a file, which some forms embed."""
    image: str = "image"
    """The column of the photo."""
    default_split: str | None = None
    options: dict = field(default_factory=dict)


def other(colour):
    return NAMES[NAMES.index(colour) - 1]


def captions(colour, stated):
    return {"positive": f"a {stated} café", "negative": f"a {other(stated)} café"}


def paraphrases(colour, stated):
    return captions(colour, stated) | {"positive2": f"the café is {colour}"}


def forgery(colour, stated):
    """The photos of the first colour are tampered with, all over."""
    if stated != NAMES[0]:
        return {"mask": None, "label": "real"}
    return {"mask": write("photos/mask.png", png((255, 255, 255), (12, 10))).as_posix(), "label": "tampered"}


class FirstColour(vlbench.Detector):
    def classify(self, images):
        return ["tampered" if image.getpixel((0, 0)) == COLOURS[NAMES[0]] else "real" for image in images]

    def localise(self, images):
        return [vlbench.Edit([[1.0]]) for _ in images]


def diagram(colour, stated):
    reference = write("photos/reference.png", png((0, 0, 0), (12, 10))).as_posix()
    return {"reference": reference, "context": "We paint it.", "caption": f"a {stated} café"}


class ColourJudge(vlbench.Judge):
    uses_device = False

    def answer(self, question):
        _, generated = (part.open() for part in question.material if isinstance(part, Picture))
        [colour] = [name for name in NAMES if generated.getpixel((0, 0)) == COLOURS[name]]
        return Answer(float(f"a {colour} café" in question.material[0]), "It is of that colour, or not.")


CASES = {
    "itc": Case(Colours, captions, "negative"),
    "itm": Case(Colours, captions, "negative"),
    "tot": Case(Colours, paraphrases, "positive2"),
    "classification": Case(
        Colours, lambda colour, stated: {"label": f"{stated} café"}, "label", default_split="test"
    ),
    "retrieval": Case(
        Colours, lambda colour, stated: {"caption": f"a {stated} café"}, "caption", default_split="test"
    ),
    "pixar": Case(FirstColour, forgery, "label", ("image", "mask")),
    "diagram": Case(ColourJudge, diagram, "caption", ("generated", "reference"), image="generated"),
}
every_task = pytest.mark.parametrize("task", CASES)


def table(task, splits=("val",)):
    """Only the rows of the first split are true, so reading any other lowers the score."""
    rows = []
    for split in splits:
        for colour in NAMES:
            image = write(f"photos/{split}_{colour}.png", png(COLOURS[colour], (12, 10 + len(rows))))
            stated = colour if split == splits[0] else other(other(colour))
            cells = CASES[task].cells(colour, stated)
            rows.append({CASES[task].image: image.as_posix(), **cells, "split": split, "remark": "checked"})
    return rows


def score(task, data, **options):
    options = {f"dataset.{key}": value for key, value in options.items()} | CASES[task].options
    return vlbench.evaluate(
        CASES[task].model(), task, data, num_samples=0, report=False, overwrite=True, **options
    )


def assert_perfect(result):
    assert result["total_acc"] == result["metrics"].get("giou", 1) == 1
    assert result["counts"]["listed"] == len(NAMES)
    assert "Columns that were not used: 'remark'." in result["notes"]


def embedded(task, rows):
    files = CASES[task].files
    return [
        row | {key: {"bytes": Path(row[key]).read_bytes(), "path": None} for key in files if row[key]}
        for row in rows
    ]


def saved(name, save):
    def form(task, rows):
        save(pd.DataFrame(rows), name)
        return name

    return form


def in_parts(task, rows):
    for number, part in enumerate((rows[:2], rows[2:])):
        pd.DataFrame(part).to_csv(f"part{number}.csv", index=False)
    return "part*.csv"


def parquet_folder(task, rows):
    Path("set/data").mkdir(parents=True)
    for number, part in enumerate((rows[:2], rows[2:])):
        pd.DataFrame(embedded(task, part)).to_parquet(f"set/data/all-0000{number}-of-00002.parquet")
    return "set"


def shards(task, rows):
    files, members = CASES[task].files, {}
    for number, row in enumerate(rows):
        members[f"{number}.json"] = json.dumps({k: v for k, v in row.items() if k not in files}).encode()
        members |= {f"{number}.{key}.png": Path(row[key]).read_bytes() for key in files if row[key]}
    return str(write("set/0.tar", tar_of(members)).parent)


FORMS = {
    "csv": saved("set.csv", lambda frame, name: frame.to_csv(name, index=False)),
    "excel csv": saved("set.csv", lambda frame, name: frame.to_csv(name, sep=";", encoding="cp1252")),
    "tsv": saved("set.tsv", lambda frame, name: frame.to_csv(name, sep="\t", encoding="utf-16")),
    "json": saved("set.json", lambda frame, name: frame.to_json(name)),
    "jsonl": saved("set.jsonl", lambda frame, name: frame.to_json(name, orient="records", lines=True)),
    "xlsx": saved("set.xlsx", lambda frame, name: frame.to_excel(name, index=False)),
    "parquet": saved("set.parquet", lambda frame, name: frame.to_parquet(name)),
    "glob": in_parts,
    "parquet folder": parquet_folder,
    "webdataset": shards,
    "dataframe": lambda task, rows: pd.DataFrame(rows),
    "dicts": lambda task, rows: rows,
}


@every_task
@pytest.mark.parametrize("form", FORMS)
def test_every_form_with_a_split_a_name_and_a_chosen_column(task, form):
    column = CASES[task].renamed
    rows = [
        {"Mine" if key == column else key: value for key, value in row.items()}
        for row in table(task, ("val", "test"))
    ]
    result = score(task, FORMS[form](task, rows), split="val", name="own", columns={column: "mine"})
    assert_perfect(result)
    assert (result["run"]["dataset"]["name"], result["run"]["dataset"]["split"]) == ("own", "val")


@every_task
def test_an_image_root_an_encoding_and_a_column_of_splits(task):
    frame = pd.DataFrame(table(task, ("val", "test"))).rename(columns={"split": "fold"})
    frame.to_csv(write("tables/set.csv", ""), index=False, encoding="mac_roman")
    options = {"image_root": ".", "encoding": "mac_roman", "split": "VAL", "columns": {"split": "fold"}}
    assert_perfect(score(task, "tables/set.csv", **options))


@every_task
def test_a_sheet(task):
    rows = table(task, ("val", "test"))
    with pd.ExcelWriter("set.xlsx") as book:
        pd.DataFrame(rows[3:]).to_excel(book, sheet_name="old")
        pd.DataFrame(rows[:3]).to_excel(book, sheet_name="new")
    with pytest.raises(vlbench.UserError, match=r"dataset\.sheet=NAME"):
        score(task, "set.xlsx")
    assert_perfect(score(task, "set.xlsx", sheet="new"))


@every_task
def test_a_hub_dataset_at_a_revision(task, monkeypatch):
    rows = embedded(task, table(task, ("val", "test")))
    with serving_hub(monkeypatch) as server:
        for part, commit in ((rows[:3], "a" * 40), (rows[3:], "b" * 40)):
            server.publish(
                "org/set", {"data/val-00000-of-00001.parquet": pd.DataFrame(part).to_parquet()}, commit
            )
        result = score(task, "custom", hub="org/set", revision="a" * 40, path="data/val-*.parquet")
    assert_perfect(result)
    assert (result["run"]["dataset"]["hub"], result["run"]["dataset"]["commit"]) == ("org/set", "a" * 40)


@every_task
def test_the_default_split_and_an_unknown_one(task):
    rows = table(task, ("test", "train"))
    result = score(task, rows)
    if CASES[task].default_split:
        assert_perfect(result)
        assert any(note.startswith("Only the split 'test' is read") for note in result["notes"])
    else:
        assert result["counts"]["listed"] == len(rows)
        assert any(
            note.startswith("All splits are scored together: 'test', 'train'") for note in result["notes"]
        )
    with pytest.raises(
        vlbench.UserError, match=r"no split 'dev'\. Set dataset\.split to one of: test, train"
    ):
        score(task, rows, split="dev")


@pytest.mark.parametrize("options", [[], ["dataset.columns.positive=positive"]])
def test_a_sweep_over_tasks_skips_the_one_that_a_caption_table_is_not_for(cli, options):
    pd.DataFrame(table("itc")).to_csv("set.csv")
    sweep = [
        "-m",
        *toys.write_configs(),
        "model=dual",
        "task=itc,pixar",
        "dataset=custom",
        "dataset.path=set.csv",
    ]
    code, out, err = cli(*sweep, *options, "num_samples=0", "report=false")
    assert (code, "skipped" in out + err) == (0, True), err
    assert [path.parent.name for path in Path("output").glob("dual/*/set.json")] == ["itc"]


@pytest.mark.parametrize(("folder", "refused"), [("clip-test", True), ("test", False)])
def test_only_a_folder_of_just_that_name_says_that_a_table_is_the_split(folder, refused):
    table = toys.write_pairs(f"{folder}/pairs.csv", images=2)
    with pytest.raises(vlbench.UserError, match="has no such split") if refused else nullcontext():
        result = vlbench.evaluate("blind_length", dataset=table, num_samples=0, **{"dataset.split": "test"})
        assert result["run"]["dataset"]["split"] == "test"
