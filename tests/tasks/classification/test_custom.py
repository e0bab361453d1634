import json
import os
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from vlbench import UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.classification.custom import Custom

from doubles.zero_shot import png, write, write_folders, write_shards


def labels(dataset):
    return [dataset.prompts.classes[item.label] for item in dataset.items()]


def table(*cells, path="set.csv"):
    rows = "".join(f'{index}.png,"{cell}"\n' for index, cell in enumerate(cells))
    return write(path, f"image,label\n{rows}")


def write_parquet(path, cells, names=None):
    rows = [{"img": {"bytes": png(index), "path": None}, "label": cell} for index, cell in enumerate(cells)]
    features = {"info": {"features": {"label": {"names": names, "_type": "ClassLabel"}}}}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    metadata = {"huggingface": json.dumps(features)} if names else None
    parquet.write_table(pyarrow.Table.from_pylist(rows, metadata=metadata), path)
    return path


def test_folders_are_read_at_any_depth_without_the_systems_litter():
    write_folders("zoo", {"dog": 1, "cat": 2})
    for name in (
        "cat/more/9.JPEG",
        "cat/._0.png",
        ".ipynb_checkpoints/0.png",
        "dog/Thumbs.db",
        "dog/notes.txt",
    ):
        write(f"zoo/{name}", png(0))
    dataset = Custom("zoo/")
    items = dataset.items()
    assert [item.id for item in items] == ["cat/0.png", "cat/1.png", "cat/more/9.JPEG", "dog/0.png"]
    assert items[0].images == (ImageRef(str(Path("zoo/cat/0.png").absolute()), None, upright=True),)
    assert (dataset.name, labels(dataset)) == ("zoo", ["cat", "cat", "cat", "dog"])
    assert dataset.prompts.templates == ("a photo of a {c}.",)
    assert dataset.counts() == {"not_images": 1}
    assert "notes.txt" in dataset.notes()[0]


def test_wnid_folders_get_imagenets_names_and_templates():
    write_folders("val", {"n01440764": 1, "n03773504": 1, "n04008634": 1, "n00015388": 1})
    prompts = Custom("val").prompts
    assert prompts.classes == ("animal", "tench", "missile", "missile")
    assert (len(prompts.templates), prompts.templates[0]) == (80, "a bad photo of a {c}.")


def test_numbered_folders_count_as_numbers():
    write_folders("v2", {"0": 1, "10": 1, "2": 1})
    dataset = Custom("v2", classes="imagenet")
    assert labels(dataset) == ["tench", "brambling", "great white shark"]
    assert (len(dataset.prompts.classes), len(dataset.prompts.templates)) == (1000, 80)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["cat/0.png", "dog/readme.txt"], "The class 'dog' is empty"),
        (["cat/0.png", "dog/0.png", "0.png"], "lies in no class's folder"),
        (["train/cat/0.png", "test/cat/0.png"], "holds splits"),
        (["cat/0.png"], "fewer than two classes"),
        (["0/0.png", "1/0.png"], "a prompt needs a name"),
        (["n01440764/0.png", "n99999999/0.png"], "n99999999 is no wnid"),
    ],
)
def test_bad_folders(files, message):
    for name in files:
        write(f"zoo/{name}", png(0))
    with pytest.raises(UserError, match=message):
        Custom("zoo").items()


def test_a_link_back_to_a_folder_is_refused():
    write_folders("zoo", {"cat": 1, "dog": 1})
    os.symlink("..", "zoo/cat/loop")  # noqa: PTH211
    with pytest.raises(UserError, match="is a link to a folder that holds it"):
        Custom("zoo").items()


def test_a_split_is_chosen_in_folders_and_tables():
    write_folders("zoo/train", {"ant": 1, "bee": 1})
    write_folders("zoo/val", {"cat": 1, "dog": 1})
    assert labels(Custom("zoo", split="val")) == ["cat", "dog"]
    write("set.csv", "file,class,split\n0.png,ant,train\n1.png,cat,test\n2.png,dog,test\n3.png,bee,train\n")
    dataset = Custom("set.csv")
    assert labels(dataset) == ["cat", "dog"]
    assert "Only the split 'test'" in dataset.notes()[0]
    assert labels(Custom("set.csv", split="train")) == ["ant", "bee"]


@pytest.mark.parametrize(
    ("cells", "classes", "expected", "count"),
    [
        (["dog", "cat"], None, ["dog", "cat"], 2),
        (["dog", "cat"], {"dog": "puppy"}, ["puppy", "cat"], 2),
        (["dog", "cat"], ["dog", "eel", "cat"], ["dog", "cat"], 3),
        (["d", "c"], ["cat", "dog"], ["dog", "cat"], 2),
        (["2", "0.0"], ["cat", "dog", "eel"], ["eel", "cat"], 3),
        (["2", "1"], {1: "cat", 2: "dog"}, ["dog", "cat"], 2),
        (["7", "3"], [3, 7], ["7", "3"], 2),
        (["747", "A380"], None, ["747", "A380"], 2),
        (["1", "0"], ["707", "A380"], ["A380", "707"], 2),
        (["tench, Tinca tinca", "cafe\u0301", "caf\u00e9"], None, ["tench, Tinca tinca", "café", "café"], 2),
    ],
)
def test_classes_name_a_tables_labels(cells, classes, expected, count):
    dataset = Custom(table(*cells), classes=classes)
    assert (labels(dataset), len(dataset.prompts.classes)) == (expected, count)


def test_a_list_renames_folders_in_their_order():
    write_folders("zoo", {"airplane": 1, "automobile": 1})
    assert labels(Custom("zoo", classes=["airplane", "car"])) == ["airplane", "car"]
    with pytest.raises(UserError, match="'automobile' is outside"):
        Custom("zoo", classes=["car", "airplane"]).items()


@pytest.mark.parametrize(
    ("cells", "classes", "message"),
    [
        (["cat", "fish"], ["cat", "dog"], "3: the label 'fish' is outside the 2 classes"),
        (["0", "2"], ["cat", "dog"], "the label '2' is outside"),
        (["0", "-1"], ["cat", "dog"], "the label '-1' is outside"),
        (["0", "1"], {0: "cat"}, "The label 1 is a number"),
        (["cat", "dog"], {"dgo": "puppy"}, "Did you mean dog"),
        (["a", "b", "c"], ["cat", "dog"], "2 names, and the data has 3"),
        (["0", "1"], ["cat", " "], "class 1 has an empty name"),
        (["0", "1"], ["cat", False], "Put it in quotes"),
        (["0", "1"], "absent.txt", "neither a file nor"),
        (["cat", "Cat", "dog"], None, "would be two classes"),
        (["cat", "cat.", "dog"], None, "would be two classes"),
        (["hot dog", "hot_dog"], None, "would be two classes"),
        (["cat", "cat;dog"], None, "multi-label"),
        (["cat", "dog", "cat, dog"], None, "multi-label"),
        (["cat", "['cat', 'dog']"], None, "multi-label|list"),
        (["0", "0 1"], ["cat", "dog"], "multi-label"),
    ],
)
def test_bad_labels(cells, classes, message):
    with pytest.raises(UserError, match=message):
        Custom(table(*cells), classes=classes).items()


def test_an_image_with_two_labels_is_a_multi_label_set():
    write("set.csv", "image,label\na.png,cat\nb.png,dog\na.png,dog\n")
    write("set.jsonl", '{"image": "a.png", "label": ["cat", "dog"]}\n{"image": "b.png", "label": ["dog"]}\n')
    for path in ("set.csv", "set.jsonl"):
        with pytest.raises(UserError, match="multi-label"):
            Custom(path).items()


def test_templates_come_from_a_list_or_a_file():
    write("t.txt", "\ufeffa {c}\r\n\r\n the {c} {x}\r\n")
    write("t.json", '["a {c}", "the {c} {x}"]')
    write("all.json", '{"other": ["{c}"], "SET": ["a {c}", "the {c} {x}"]}')
    for option in (["a {c}", "the {c} {x}"], "t.txt", Path("t.json"), "all.json"):
        assert Custom(table("cat", "dog"), templates=option).prompts.of_class(1) == ["a dog", "the dog {x}"]
    for option in ("{c}", "all.json:other"):
        assert Custom("set.csv", templates=option).prompts.templates == ("{c}",)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["a {c}", "a photo of a {}."], r"'a photo of a \{\}\.' has no \{c\}"),
        ("a photo", r"neither a file nor a template with \{c\}"),
        ([], "holds no list of templates"),
        ("all.json", "no list for 'set'"),
    ],
)
def test_bad_templates(option, message):
    write("all.json", '{"other": ["{c}"]}')
    with pytest.raises(UserError, match=message):
        Custom(table("cat", "dog"), templates=option).items()


def test_a_webdataset_brings_its_names_and_templates_and_its_images_become_files():
    root = write_shards(
        "wds", [2, 0, 1, 1, 2], classnames="cat\ndog\ncat\n", zeroshot_classification_templates="the {c}\n"
    )
    for path in (root, root / "test"):
        dataset = Custom(path)
        assert [item.label for item in dataset.items()] == [2, 0, 1, 1, 2]
        assert [Path(item.images[0].path).read_bytes() for item in dataset.items()] == list(
            map(png, range(5))
        )
        assert dataset.prompts.texts() == ["the cat", "the dog", "the cat"]
    assert Custom(root, classes={"dog": "puppy", 2: "lion"}).prompts.classes == ("cat", "puppy", "lion")
    with pytest.raises(UserError, match="in another order"):
        Custom(root, classes=["dog", "cat", "cat"]).items()


@pytest.mark.parametrize(
    ("answers", "changes", "message"),
    [
        ([0, 2], {}, "sample 's0000001': the label '2' is outside the 2 classes"),
        ([0, "0 1"], {}, "multi-label"),
        ([0, 1], {"dataset_type": "multilabel\n"}, "multi-label"),
        ([0, 1], {"dataset_type": "retrieval\n"}, "Use task=retrieval"),
        ([0, 1], {"classnames": "cat\n\ndog\n"}, "class 1 has an empty name"),
        ([0, 1], {"test/nshards": "2"}, r"1\.tar does not exist"),
        ([0, 1] * 3, {"test/nshards": "1"}, r"1\.tar is not among them"),
        ([0, 1], {"zeroshot_classification_templates": "a photo\n"}, "has no {c}"),
    ],
)
def test_bad_webdatasets(answers, changes, message):
    with pytest.raises(UserError, match=message):
        Custom(write_shards("wds", answers, **{"classnames": "cat\ndog\n"} | changes)).items()


def test_parquet_has_its_names_in_its_metadata_and_its_split_in_its_name():
    write_parquet("hub/data/train-00000-of-00001.parquet", [0], ["dog", "cat"])
    for number, cells in enumerate([[1, 0], [1]]):
        write_parquet(f"hub/data/test-0000{number}-of-00002.parquet", cells, ["dog", "cat"])
    dataset = Custom("hub")
    assert labels(dataset) == ["cat", "dog", "cat"]
    assert Path(dataset.items()[1].images[0].path).read_bytes() == png(1)
    assert labels(Custom(write_parquet("words.parquet", ["dog", "cat"]))) == ["dog", "cat"]
    assert labels(Custom(write_parquet("both.parquet", ["dog", "cat"], ["dog", "cat"]))) == ["dog", "cat"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [([0, -1], "row 1: the label '-1' is outside"), ([[0], [0, 1]], "multi-label"), ([0, None], "is empty")],
)
def test_bad_parquet(cells, message):
    with pytest.raises(UserError, match=message):
        Custom(write_parquet("set.parquet", cells, ["cat", "dog"])).items()
