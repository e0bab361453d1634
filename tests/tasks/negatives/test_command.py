import json
import os
import re
import shlex
import subprocess
import sys
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from vlbench.errors import UserError
from vlbench.tasks.captions.custom import Custom

DOCS = Path(__file__).parents[3] / "docs/diagnose.md"


def write_captions(captions=("a red bus", "a blue bus"), folder="data", names=None):
    """Write a photo for each caption, and a JSON file that lists them."""
    names = names or [f"{index}.png" for index in range(len(captions))]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.new("RGB", (8, 8)).save(f"{folder}/{name}")
    path = Path(folder, "captions.json")
    annotations = [{"image_id": index, "caption": text} for index, text in enumerate(captions)]
    images = [{"id": index, "file_name": name} for index, name in enumerate(names)]
    path.write_text(json.dumps({"images": images, "annotations": annotations}))
    return path


def read_back(path):
    return [(Path(row.images[0].path).resolve(), *row.captions) for row in Custom(path).items()]


@pytest.mark.parametrize("out", ["tests.csv", "data/tests.csv", "new/deep/tests.csv", "link/tests.csv"])
def test_the_table_finds_its_photos_from_wherever_it_lies(cli, out):
    Path("far/away").mkdir(parents=True)
    Path("link").symlink_to("far/away")
    assert cli("negatives", write_captions(), "--out", out)[0] == 0
    assert read_back(out) == [
        (Path("data/0.png").resolve(), "a red bus", "a blue bus"),
        (Path("data/1.png").resolve(), "a blue bus", "a red bus"),
    ]
    assert not Path(pd.read_csv(out)["image"][0]).is_absolute()


@pytest.mark.parametrize("out", ["tests.csv", "my tests, v=2.csv"])
def test_the_printed_command_scores_the_table(cli, out):
    _, printed, _ = cli("negatives", write_captions(), "--out", out)
    command = shlex.split(re.search(r"vlbench (task=.*)", printed)[1])
    code, _, err = cli(*command, "model=blind_length", "num_samples=0")
    assert code == 0, err
    [result] = Path("output/blind_length/itc").glob("*.json")
    assert json.loads(result.read_text())["counts"]["scored"] == 2


def test_the_readers_forms_and_options_work_without_photos(cli):
    Path("c.csv").write_text(
        "pic;words;split\na.jpg;a red bus;val\nb.jpg;a blue bus;val\nc.jpg;a green bus;train\n"
    )
    options = ["dataset.columns.image=pic", "dataset.columns.caption=words", "dataset.split=val"]
    code, out, _ = cli("negatives", "c.csv", *options, "--out", "t.csv", "dataset.image_root=photos")
    assert (code, "not where the table points: 2 of 2" in out) == (0, True)
    assert Path("t.csv").read_text(encoding="utf-8-sig") == (
        "image,positive,negative,category\n"
        "photos/a.jpg,a red bus,a blue bus,Attribute/color\n"
        "photos/b.jpg,a blue bus,a red bus,Attribute/color\n"
    )


def test_a_folder_of_photos_with_captions_beside_them_is_read(cli):
    write_captions().unlink()
    Path("data/0.txt").write_text("a red bus\na vehicle")
    Path("data/1.txt").write_text("a blue bus\na vehicle")
    code, out, _ = cli("negatives", "data", "--out", "t.csv")
    assert (code, len(read_back("t.csv")), "recall" in out) == (0, 2, False)


@pytest.mark.parametrize("start", ["=1+1 ", "@me: ", "[x, y] ", '"Café", ', "- one\ntwo "])
def test_captions_and_names_come_back_unchanged_and_are_no_formulas(cli, start):
    captions = [f"{start}is a red bus", f"{start}is a blue bus"]
    assert cli("negatives", write_captions(captions, ".", ["=a.png", "é b.png"]), "--out", "t.csv")[0] == 0
    assert read_back("t.csv") == [
        (Path("=a.png").resolve(), *captions),
        (Path("é b.png").resolve(), *reversed(captions)),
    ]
    assert not any(cell.startswith(tuple("=+-@")) for cell in pd.read_csv("t.csv").to_numpy().flat)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("c.csv", "is an input"),
        ("sub/../c.csv", "is an input"),
        ("link.csv", "is an input"),
        ("other.csv", "is not a table of this command"),
        ("folder.csv", "Cannot write"),
        ("other.csv/t.csv", "Cannot write"),
        ("t.xlsx", "must end in .csv"),
    ],
)
def test_no_other_file_is_overwritten(cli, out, message):
    files = {"c.csv": "image,caption\na.jpg,a red bus\nb.jpg,a blue bus\n", "other.csv": "x,y\n"}
    for name, text in files.items():
        Path(name).write_text(text)
    Path("link.csv").symlink_to("c.csv")
    Path("sub").mkdir()
    Path("folder.csv").mkdir()
    code, _, err = cli("negatives", "c.csv", "--out", out)
    assert (code, message in err) == (1, True), err
    assert {name: Path(name).read_text() for name in files} == files


@pytest.mark.parametrize(
    ("captions", "message"),
    [
        (["Ein roter Bus auf der Straße", "Ein blauer Bus und ein Hund"], "not English"),
        (["punainen auto", "sininen auto"], "not English or are about other things"),
        (["a red bus", "a dog"], "too few captions"),
    ],
)
def test_captions_that_give_no_row_get_the_cause_and_no_file(cli, captions, message):
    code, _, err = cli("negatives", write_captions(captions), "--out", "t.csv")
    assert (code, message in err, Path("t.csv").exists()) == (1, True, False), err


@pytest.mark.parametrize("argument", ["seed=1", "dataset=COCO", "dataset.path=x.csv", "second.csv"])
def test_an_argument_that_would_be_ignored_is_refused(cli, argument):
    code, _, err = cli("negatives", write_captions(), "--out", "t.csv", argument)
    assert (code, f"but not {argument}" in err) == (1, True)


def test_the_closing_table_has_rows_reasons_and_blind_scores(cli):
    Path("w.yaml").write_text("Object/product: [kettle, toaster]")
    path = write_captions(["a red bus", "a blue bus", "a red bus", "a pink hat", "no red bus"])
    _, out, _ = cli("negatives", path, "--out", "t.csv", "--words", "w.yaml")
    lines = {line.split()[0]: " ".join(line.split()[1:]) for line in out.splitlines() if line}
    assert lines["category"] == "rows unsafe no partner may be true guessable left over length words pairs"
    assert lines["Attribute/color"] == "2 1 1 0 0 1 50.0 50.0 50.0"
    assert lines["Object/product"] == "0 0 0 0 0 0 - - -"
    assert "So few rows" in out


def test_the_closing_table_shows_the_leak_of_loose_rows(cli):
    Path("product.txt").write_text("kettle\ntoaster")
    captions = [f"A {each} on shelf{n}" for n in range(40) for each in ("whistling kettle", "crumby toaster")]
    _, out, _ = cli(
        "negatives", write_captions(captions), "--out", "t.csv", "--words", "product.txt", "--loose"
    )
    assert re.search(r"^all +80 .* 50.0 +50.0 +100.0 *$", out, re.MULTILINE), out
    assert "Rows that only --loose allowed: 80 of 80." in out


def test_captions_with_several_rows_are_counted(cli):
    path = write_captions(["a red bus and two cats", "a blue bus", "it and three cats"])
    _, out, _ = cli("negatives", path, "--out", "t.csv")
    assert "True captions that have several rows: 1." in out
    assert "--loose allowed" not in out


@pytest.mark.parametrize("other", ["data/../data/0.png", "linked/0.png", "link.png"])
def test_a_photo_under_two_paths_exchanges_no_word_with_itself(cli, other):
    write_captions()
    Path("linked").symlink_to("data")
    Path("link.png").symlink_to("data/0.png")
    Path("c.csv").write_text(f"image,caption\ndata/0.png,a red bus\n{other},a blue bus\n")
    code, out, _ = cli("negatives", "c.csv", "--out", "t.csv")
    assert (code, "Captions read: 2. Photos: 1." in out, Path("t.csv").exists()) == (1, True, False)


def test_each_different_earlier_table_is_kept(cli):
    tables = [f"image,positive,negative,category\n1.png,by hand,false {n},mine\n" for n in range(2)]
    for number, table in enumerate(tables, 1):
        Path("t.csv").write_text(table)
        assert f"is kept as t.csv.{number}.bak" in cli("negatives", write_captions(), "--out", "t.csv")[1]
    assert "is kept" not in cli("negatives", write_captions(), "--out", "t.csv")[1]
    assert [path.read_text() for path in sorted(Path().glob("*.bak"))] == tables


def test_true_captions_given_to_a_caption_task_name_this_command():
    path = write_captions(["a red bus"])
    with pytest.raises(UserError, match="vlbench negatives"):
        Custom(path).items()
    with pytest.raises(UserError, match="Give the table as dataset"):
        Custom("data").items()
    Path("data/0.txt").write_text("a red bus")
    with pytest.raises(UserError, match="vlbench negatives"):
        Custom("data").items()


def test_the_seed_alone_decides_the_bytes(cli):
    parts = product(["red", "blue", "green"], ["dog", "cat", "horse"], ["on", "under"], ["bed", "table"])
    path = write_captions(["a {} {} {} a {}".format(*each) for each in parts])
    command = ["negatives", str(path), "--seed", "3", "--out"]
    code = "import sys; from vlbench.cli.main import main; sys.exit(main())"
    subprocess.run(
        [sys.executable, "-c", code, *command, "a.csv"], env=os.environ | {"PYTHONHASHSEED": "7"}, check=True
    )
    assert cli(*command, "b.csv")[0] == 0
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert cli("negatives", path, "--out", "b.csv")[0] == 0
    assert Path("a.csv").read_bytes() != Path("b.csv").read_bytes()


def test_the_word_lists_in_the_docs_are_read(cli):
    Path("words.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1]
    )
    path = write_captions(["two kettles for sale", "two toasters for sale"])
    assert cli("negatives", path, "--out", "t.csv", "--words", "words.yaml")[0] == 0
    assert pd.read_csv("t.csv")["category"].tolist() == ["Object/product"] * 2
