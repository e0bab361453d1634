"""Splits, parts and packed files, as the tasks' readers meet them."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet

from vlbench import UserError
from vlbench.data.splits import splits_of
from vlbench.tasks.captions.custom import Custom as Captions
from vlbench.tasks.classification.custom import Custom as Classification
from vlbench.tasks.pixar.custom import Custom as Forgeries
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
        (["test_data/test.parquet"], ["test_data/train.parquet"]),
        (["train_test_split/test.parquet"], ["train_test_split/train.parquet"]),
        (["testset.parquet"], ["trainset.parquet"]),
        (["petsTest-000.tar"], ["petsTrain-000.tar"]),
        (["pets_test-0.tar"], ["pets_test_hard-0.tar", "pets_train_val-0.tar"]),
        (["test.parquet"], ["test_v2.parquet", "test-dev.parquet"]),
        (["test/train-000.tar"], ["train/train-000.tar"]),
        (["Test/0.tar"], ["Train/0.tar"]),
        (["test_rank0_000.tar", "test_rank1_000.tar"], ["train_rank0_000.tar"]),
        (["test-1234.parquet", "test-3fa9.parquet", "test-b7c1.parquet"], []),
        (["test_a.tar", "test_b.tar"], []),
    ],
    ids=lambda names: "+".join(names[:1]),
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


@pytest.mark.parametrize(
    ("split", "wanted", "other"),
    [
        ("test2014", "test2014.parquet", "test2015.parquet"),
        ("test_a", "test_a-000.tar", "test_b-000.tar"),
        ("ood", "ood/test-0.tar", "train/train-0.tar"),
    ],
)
def test_the_user_may_name_a_split(split, wanted, other):
    write_parts(wanted, other)
    assert parts_read(split=split) == [wanted]


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        ("test_*.parquet", ["test_a-00000-of-00001.parquet", "test_b-00000-of-00001.parquet"]),
        ("val_*.parquet", ["val_a-00000-of-00001.parquet", "val_b-00000-of-00001.parquet"]),
        ("val_*.parquet", ["val_a.parquet", "val_b.parquet"]),
        ("test-*.parquet", ["test-a.parquet", "test-b.parquet"]),
        ("*_test.parquet", ["siteA_test.parquet", "siteB_test.parquet"]),
    ],
)
def test_a_pattern_means_all_its_matches(pattern, wanted):
    write_parts(*wanted, "train.parquet")
    assert parts_read(f"set/{pattern}") == wanted


@pytest.mark.parametrize("other", ["val.parquet", "holdout.parquet"])
def test_a_pattern_never_joins_the_training_split_to_another(other):
    write_parts("train.parquet", other)
    with pytest.raises(UserError, match="has no split 'test'"):
        parts_read("set/*.parquet")


def test_the_hubs_names_are_never_merged_in_a_folder():
    write_parts("test_a-00000-of-00001.parquet", "test_b-00000-of-00001.parquet")
    with pytest.raises(UserError, match="one of: test_a, test_b"):
        parts_read()


@pytest.mark.parametrize(
    ("names", "absent"),
    [
        (["test2014.parquet", "test2015.parquet"], None),
        (["test-001.tar", "test-002.tar"], None),
        (["test-000.tar", "test-002.tar"], "test-001.tar"),
        (["test-002.tar", "test-003.tar"], "test-001.tar"),
        (["test/0000.parquet", "test/0002.parquet"], "test/0001.parquet"),
    ],
)
def test_notes_name_the_files_of_a_set_and_a_gap_in_their_numbers(names, absent):
    write_parts(*names)
    dataset = Retrieval("set")
    for _ in range(2):
        assert len(dataset.items()) == 2
    dataset.source.files()
    first, *gaps = dataset.notes()
    assert first == f"2 files are read as one set: {names[0]!r}, {names[1]!r}."
    assert [f"skip {absent}." in gap for gap in gaps] == ([True] if absent else [])


@pytest.mark.parametrize(
    "parts",
    [["00000-of-00001", "00000-of-00002", "00001-of-00002"], ["00000-of-00001-aaaa", "00000-of-00001-bbbb"]],
)
def test_two_exports_of_one_split_are_refused(parts):
    write_parts(*(f"test-{part}.parquet" for part in parts))
    with pytest.raises(UserError, match="two exports of one split"):
        parts_read()


def write_samples(name, key, splits):
    members = {}
    for n, split in enumerate(splits):
        members |= {f"{n}.png": png(n), f"{n}.cls": b"%d" % n, f"{n}.json": json.dumps({key: split}).encode()}
    write(name, tar_of(members))
    write("set/classnames.txt", "cat\ndog\nbird")


@pytest.mark.parametrize(
    ("key", "options", "labels"),
    [
        ("split", {}, [0, 2]),
        ("Split", {"split": "train"}, [1]),
        ("fold", {"split": "test", "columns": {"split": "fold"}}, [0, 2]),
    ],
)
def test_the_samples_of_a_tar_may_state_their_split(key, options, labels):
    write_samples("set/0.tar", key, ["test", "train", "test"])
    dataset = Classification("set", **options)
    assert [item.label for item in dataset.items()] == labels
    assert dataset.prompts.classes == ("cat", "dog", "bird")


def test_the_samples_of_a_chosen_split_may_all_call_it_otherwise():
    write_samples("set/test/0.tar", "split", ["val"] * 3)
    assert len(Classification("set", split="test").items()) == 3


def test_the_index_of_a_dataframe_may_hold_the_splits():
    rows = [{"image": f"{each}.png", "caption": each, "split": each} for each in ("train", "test")]
    assert parts_read(pd.DataFrame(rows).set_index("split")) == ["test"]


@pytest.mark.parametrize("reader", [Classification, Retrieval])
@pytest.mark.parametrize(
    "names", [("train", "test"), ("Train", "Test"), ("seg_train", "seg_test", "seg_pred")]
)
def test_folders_of_photos_that_are_splits_need_a_choice(reader, names):
    for name in names:
        for label in ("cat", "dog"):
            write(f"set/{name}/{label}/0.png", png(0))
            write(f"set/{name}/{label}/0.txt", label)
    with pytest.raises(UserError, match="holds splits"):
        reader("set").items()
    with pytest.raises(UserError, match="and none is 'val'"):
        reader("set", split="val").items()
    photos = [Path(item.images[0].path) for item in reader("set", split="test").items()]
    assert [photo.parent.parent.name for photo in photos] == [names[1]] * 2


def test_classes_may_have_a_word_for_a_split_in_their_names():
    names = ("bullet train", "test tube", "train")
    for name in names:
        write(f"test/{name}/0.png", png(0))
    for split in (None, "test"):
        assert Classification("test", split=split).prompts.classes == names


def test_a_chosen_column_is_obeyed_or_refused():
    write("set/0.tar", tar_of({"0.png": png(0), "0.txt": b"cat", "0.de.txt": b"Katze\nKater"}))
    assert Retrieval("set", columns={"caption": "de"}).items()[0].captions == ("Katze", "Kater")
    with pytest.raises(UserError, match="fr"):
        parts_read(columns={"caption": "fr"})
    notes = [{"image_id": 1, "caption": "cat", "de": "Katze"}]
    write("coco.json", json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "annotations": notes}))
    assert parts_read("coco.json", columns={"caption": "caption"}) == ["cat"]
    with pytest.raises(UserError, match=r"dataset\.columns\.caption chooses a column of a table"):
        parts_read("coco.json", columns={"caption": "de"})


@pytest.mark.parametrize("reader", [Captions, Classification, Retrieval, Forgeries])
def test_each_table_of_a_pattern_has_its_own_folder(reader):
    write("x.png", png(0))
    for folder, label in (("a", "real"), ("b", "tampered")):
        write(f"{folder}/x.png", png(1))
        write(f"{folder}/p.csv", f"image,caption,negative,label\nx.png,a cat,a dog,{label}")
    items = reader("*/p.csv").items()
    assert [item.images[0].path for item in items] == [str(Path(each, "x.png").absolute()) for each in "ab"]
    assert len({item.id for item in items}) == 2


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


@pytest.mark.parametrize(
    "expected",
    [
        {"test/bus.tar": "test", "test/train_station.tar": "test", "train/test_tube.tar": "train"},
        {"test/bus.tar": "test", "test/test_tube.tar": "test"},
        {"test/test-0.tar": "test", "test/test_hard-0.tar": "test_hard", "test/train-0.tar": "train"},
    ],
)
def test_a_folder_that_is_named_as_a_split_wins_over_a_word_in_a_files_name(expected):
    assert splits_of(list(map(Path, expected)), Path(), None) == list(expected.values())
