"""Splits, parts and packed files, as the tasks' readers meet them."""

import subprocess
import sys
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from vlbench import UserError
from vlbench.tasks.captions.custom import Custom as Captions
from vlbench.tasks.classification.custom import Custom as Classification
from vlbench.tasks.retrieval.custom import Custom as Retrieval

from doubles.packed_files import png, tar_of
from doubles.zero_shot import write


def write_parts(*names):
    """Each part has one image, whose caption is the part's name."""
    for number, name in enumerate(names):
        if name.endswith(".tar"):
            write(f"set/{name}", tar_of({"0.png": png(number), "0.txt": name.encode()}))
        else:
            rows = [{"image": png(number), "caption": name}]
            parquet.write_table(pyarrow.Table.from_pylist(rows), write(f"set/{name}", ""))


def parts_read(path="set", **options):
    return [item.captions[0] for item in Retrieval(path, **options).items()]


@pytest.mark.parametrize("split", [None, "test"])
@pytest.mark.parametrize(
    ("wanted", "others"),
    [
        (["test-000.tar", "test-001.tar"], ["train-000.tar"]),
        (["test9.tar", "test10.tar"], ["train0.tar", "test_hard0.tar"]),
        (["test/0.tar"], ["train/0.tar", "test_hard/0.tar"]),
        (["data/test-00000-of-00001.parquet"], ["data/test_hard-00000-of-00001.parquet"]),
        (["test/test-00000-of-00001.parquet"], ["test/test_hard-00000-of-00001.parquet"]),
        (["test/part-00000-of-00001.parquet"], ["train/part-00000-of-00002.parquet"]),
        (["test-00000-of-00001-3f2a.parquet"], ["train-00000-of-00001-9b1c.parquet"]),
        (["test-0.parquet", "test-1.parquet"], ["test_hard-0.parquet"]),
        (["mnist_test.parquet"], ["mnist_train.parquet"]),
        (["Test_data.parquet"], ["Train_data.parquet"]),
    ],
    ids=range(10),
)
def test_only_the_parts_of_the_split_are_read(wanted, others, split):
    write_parts(*wanted, *others)
    assert parts_read(split=split) == wanted


def test_any_name_may_be_a_split():
    write_parts(
        "test-00000-of-00001.parquet", "test_hard-00000-of-00001.parquet", "ood-00000-of-00001.parquet"
    )
    for split in ("test_hard", "ood"):
        assert parts_read(split=split) == [f"{split}-00000-of-00001.parquet"]
    assert parts_read("set/test*.parquet") == ["test-00000-of-00001.parquet"]


def test_a_pattern_may_ask_for_several_test_splits():
    write_parts("test_a.parquet", "test_b.parquet", "train.parquet")
    assert parts_read("set/test_*.parquet") == ["test_a.parquet", "test_b.parquet"]
    with pytest.raises(UserError, match="one of: test_a, test_b, train"):
        parts_read()


@pytest.mark.parametrize(
    "names", [["train-000.tar", "test-000.tar"], ["train-000.tar"], ["0.tar"], ["a.parquet"]]
)
def test_an_unknown_split_is_refused(names):
    write_parts(*names)
    with pytest.raises(UserError, match="'val'"):
        parts_read(split="val")


def test_a_single_file_may_name_its_split():
    write_parts("test.parquet", "test/a.parquet", "test/train.parquet")
    for name in ("test.parquet", "test/a.parquet"):
        assert parts_read(f"set/{name}", split="test") == [name]
    with pytest.raises(UserError, match="has no such split"):
        parts_read("set/test/train.parquet", split="test")


def test_a_split_in_two_subsets_is_refused():
    write_parts("en/test-0.parquet", "de/test-0.parquet")
    with pytest.raises(UserError, match=r"Both .*de and .*en"):
        parts_read()


def test_the_rows_of_a_file_that_is_named_for_one_split_may_have_several():
    rows = [{"image": png(n), "caption": split, "split": split} for n, split in enumerate(["val", "test"])]
    parquet.write_table(pyarrow.Table.from_pylist(rows), write("set/test-00000-of-00001.parquet", ""))
    assert (parts_read(), parts_read(split="val")) == (["test"], ["val"])


@pytest.mark.parametrize("path", ["set", "set/test-*.parquet"])
def test_an_absent_part_is_refused(path):
    write_parts("test-00000-of-00003.parquet", "test-00002-of-00003.parquet")
    with pytest.raises(UserError, match="2 of its 3 parts, and lacks test-00001-of-00003"):
        parts_read(path)


def test_a_part_that_is_given_alone_is_read_with_a_note():
    write_parts("test-00000-of-00003.parquet")
    dataset = Retrieval("set/test-00000-of-00003.parquet")
    assert len(dataset.items()) == 1
    assert "one of 3 parts" in dataset.notes()[0]


def test_binary_cells_that_hold_text_are_text():
    words = ["café", "dog"]
    rows = [
        {"image": png(n), "caption": word.encode(), "label": word.encode(), "negative": [b"a hat"]}
        for n, word in enumerate(words)
    ]
    parquet.write_table(pyarrow.Table.from_pylist(rows), "set.parquet")
    for table in ("set.parquet", "set.parquet", rows):
        assert [item.captions for item in Captions(table).items()] == [(word, "a hat") for word in words]
        assert [item.captions for item in Retrieval(table).items()] == [(word,) for word in words]
        assert list(Classification(table).prompts.classes) == words


@pytest.mark.parametrize("cell", [png(1), "café".encode("cp1252")], ids=["image", "not UTF-8"])
def test_the_path_of_other_binary_cells_is_never_a_caption(cell):
    parquet.write_table(pyarrow.Table.from_pylist([{"image": png(0), "caption": cell}]), "set.parquet")
    with pytest.raises(UserError, match="row 0: 'caption' holds an image, or bytes that are not UTF-8"):
        Retrieval("set.parquet").items()


def test_the_spellings_of_a_split_are_one_split():
    rows = [
        {"image": f"{n}.png", "caption": each, "split": each}
        for n, each in enumerate(["test", "Test.", "val"])
    ]
    assert parts_read(rows) == ["test", "Test."]


def test_a_column_called_split_stays_the_users():
    rows = [{"image": "a.png", "caption": "a", "negative": "b", "split": each} for each in ("easy", "hard")]
    dataset = Captions(rows, columns={"category": "split"})
    assert ([row.category for row in dataset.items()], dataset.notes()) == (["easy", "hard"], [])
    assert len(Captions([row | {"split": True} for row in rows]).items()) == 2


def test_folders_nested_past_the_limit_are_refused():
    write("zoo/dog/0.png", png(0))
    write("zoo/cat/" + "a/" * 101 + "0.png", png(1))
    with pytest.raises(UserError, match="cat is nested deeper than the limit of 100 levels"):
        Classification("zoo").items()


def repeated(text, count):
    return pyarrow.DictionaryArray.from_arrays(pyarrow.array([0] * count, pyarrow.int32()), [text])


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_small_parquet_files_of_huge_captions_are_refused_under_a_cap_on_memory():
    columns = {
        "rows": repeated("a" * 90_000, 100_000),
        "list": pyarrow.ListArray.from_arrays([0, 100_000], repeated("a" * 90_000, 100_000)),
        "cell": pyarrow.array(["a" * 70_000_000]),
    }
    for name, captions in columns.items():
        table = pyarrow.table({"image": repeated("a.png", len(captions)), "caption": captions})
        parquet.write_table(
            table, f"{name}.parquet", compression="zstd", store_schema=False, write_statistics=False
        )
        assert Path(f"{name}.parquet").stat().st_size < 5000
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY", "data_page_size": 2**30}
    table = pyarrow.table({"image": ["a.png"] * 1000, "caption": ["a" * 90_000] * 1000})
    parquet.write_table(table, "delta.parquet", compression="zstd", **options)
    script = f"""
import resource
from vlbench import UserError
from vlbench.tasks.retrieval.custom import Custom
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for name in {[*columns, "delta"]}:
    try:
        Custom(name + ".parquet").items()
    except UserError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.count("unpacks to more than the limit")) == (0, 4), done.stderr[
        -500:
    ]
