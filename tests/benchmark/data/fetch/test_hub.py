"""`dataset.hub`, against a stand-in for the hub."""

import json
from pathlib import Path

import pandas as pd
import pytest

from vlbench import UserError
from vlbench.tasks.classification.custom import Custom
from vlbench.tasks.retrieval.custom import Custom as Retrieval

from doubles.file_server import serving_hub
from doubles.zero_shot import png, write, write_shards

ROWS = [{"image": png(number), "label": label} for number, label in enumerate(["cat", "dog"])]
PARQUET = {
    f"data/{split}-00000-of-00001.parquet": pd.DataFrame(ROWS).to_parquet() for split in ("test", "train")
}
RUN = ("task=classification", "model=blind_length", "num_samples=0", "report=false")


@pytest.fixture
def server(monkeypatch):
    with serving_hub(monkeypatch) as running:
        yield running


def webdataset():
    folder = write_shards("local", [0, 1], classnames="cat\ndog\n")
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}
    return files | {"train/0.tar": b"large", "train/nshards.txt": b"1"}


def facts(name):
    return json.loads(Path(f"output/blind_length/classification/{name}.json").read_text())["run"]["dataset"]


@pytest.mark.parametrize(
    ("form", "path"),
    [
        *[("parquet", path) for path in (None, "data", "data/test-*.parquet")],
        *[("shards", path) for path in (None, "test", "test/*.tar")],
        ("folders", "test"),
        ("table", "labels.csv"),
    ],
)
def test_each_layout_is_read_without_its_training_split(server, form, path):
    photos = {"test/cat/0.png": png(0), "test/dog/0.png": png(1)}
    files = {
        "parquet": PARQUET,
        "shards": webdataset(),
        "folders": photos | {"train/cat/0.png": png(2)},
        "table": photos | {"labels.csv": b"image,label\ntest/cat/0.png,cat\ntest/dog/0.png,dog"},
    }
    commit = server.publish("org/pets", files[form] | {"README.md": b"Pets"})
    dataset = Custom(path, hub="org/pets")
    assert server.asked() == []
    read = [
        (Path(item.images[0].path).read_bytes(), dataset.prompts.classes[item.label])
        for item in dataset.items()
    ]
    assert read == [(png(0), "cat"), (png(1), "dog")]
    assert dataset.describe()["commit"] == commit
    assert not any("train" in asked for asked in server.asked())


@pytest.mark.parametrize(
    ("folder", "options"),
    [
        ("", {}),
        ("test/", {"path": "test"}),
        ("test/", {"path": "test", "split": "test"}),
        ("test/", {"split": "test"}),
    ],
)
def test_a_class_may_be_called_train(server, folder, options):
    photos = {f"{folder}{name}/0.png": png(0) for name in ("bus", "car", "train")}
    server.publish("org/vehicles", photos | ({"train/bus/large.png": png(1)} if folder else {}))
    assert Custom(hub="org/vehicles", **options).prompts.classes == ("bus", "car", "train")
    assert not any("large" in asked for asked in server.asked())


def test_a_photo_may_be_called_train(server):
    names = ("bus", "train")
    files = {f"{name}-1.png": png(0) for name in names} | {f"{name}-1.txt": name.encode() for name in names}
    server.publish("org/vehicles", files)
    assert [item.captions for item in Retrieval(hub="org/vehicles").items()] == [("bus",), ("train",)]


@pytest.mark.parametrize("path", [None, "data"])
def test_what_the_cache_holds_changes_nothing(server, path):
    name = "data/train-00000-of-00001.parquet"
    server.publish("org/pets", {name: PARQUET[name], "README.md": b"Pets", "about.txt": b"Pets"})
    for _ in range(2):
        with pytest.raises(UserError, match=r"only with dataset\.split=train"):
            Custom(path, hub="org/pets").items()
        assert len(Custom(path, hub="org/pets", split="train").items()) == 2


def test_a_new_commit_is_read_and_the_last_one_serves_offline(server, monkeypatch):
    for commit in ("a" * 40, "b" * 40):
        server.publish("org/pets", PARQUET, commit)
        dataset = Custom(hub="org/pets")
        assert (len(dataset.items()), dataset.describe()["commit"]) == (2, commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    server.requests.clear()
    dataset = Custom(hub="org/pets")
    assert (len(dataset.items()), dataset.describe()["commit"], server.asked()) == (2, "b" * 40, [])


@pytest.mark.parametrize("plus", ["", "+"])
def test_the_options_on_the_command_line(cli, server, plus):
    commit = server.publish("org/pets", PARQUET)
    code, _, err = cli(*RUN, "dataset=custom", f"{plus}dataset.hub=org/pets", f"{plus}dataset.split=train")
    assert code == 0, err
    assert facts("pets") == {
        "name": "pets",
        "benchmark": "custom",
        "split": "train",
        "hub": "org/pets",
        "commit": commit,
    }


@pytest.mark.parametrize("form", ["parquet", "shards"])
def test_a_benchmark_is_a_yaml_file_that_is_listed_fetched_and_run(cli, server, form):
    commit = server.publish("org/pets", PARQUET if form == "parquet" else webdataset())
    write(
        "mine/dataset/MyPets.yaml",
        "_target_: vlbench.tasks.classification.custom.Custom\nname: MyPets\nhub: org/pets\ndata_root: ${data_root}\n",
    )
    mine = ("--config-dir", "mine")
    assert "not fetched" in cli("list", "MyPets", *mine)[1]
    code, out, err = cli(*mine, *RUN, "dataset=MyPets")
    assert (code, "vlbench fetch MyPets" in out + err, server.asked()) == (1, True, [])
    assert cli("fetch", "MyPets", *mine)[0] == 0
    assert not any("train" in asked for asked in server.asked())
    server.requests.clear()
    assert cli(*mine, *RUN, "dataset=MyPets")[0] == 0
    assert (facts("MyPets")["commit"], server.asked()) == (commit, [])


def test_fetch_gets_a_custom_hub_dataset_ahead_of_a_run(cli, server):
    server.publish("org/pets", PARQUET)
    code, out, _ = cli("fetch", "custom", RUN[0], "dataset.hub=org/pets")
    assert (code, "ready, with 2 photos" in out) == (0, True)


def test_a_suite_names_paths_inside_a_hub_dataset(cli, server):
    commit = server.publish("org/pets", PARQUET)
    write("suites/mine.yaml", "task: classification\ndatasets: [{name: pets, hub: org/pets, path: data}]")
    assert cli(*RUN[1:], "suite=suites/mine.yaml")[0] == 0
    assert facts("pets")["commit"] == commit


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hub": "org/absent"}, "the hub dataset org/absent|no dataset org/absent"),
        ({"hub": "../pets"}, "as in org/name"),
        ({"hub": "org/pets", "path": "../other"}, "a path inside org/pets"),
        ({"hub": "org/pets", "path": "data/val-*.parquet"}, r"val-\*\.parquet"),
        ({"hub": "org/pets", "split": "val"}, "'val'"),
        ({"path": "set.csv", "revision": "main"}, r"Add dataset\.hub"),
    ],
)
def test_mistakes(server, options, message):
    server.publish("org/pets", PARQUET)
    with pytest.raises(UserError, match=message):
        Custom(**options).items()
