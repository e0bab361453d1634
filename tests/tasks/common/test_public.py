"""The named datasets, fetched from a stand-in for the hub and for COCO's servers."""

import json
from pathlib import Path

import pytest

from vlbench import UserError
from vlbench.config.building import build_dataset, compose
from vlbench.config.suites import find_suite

from doubles import toys
from doubles.file_server import serving
from doubles.zero_shot import png, run, write_shards

COMMIT = "1" * 40
PROMPTS = {"classnames": "ant\nbee\ncat\n", "zeroshot_classification_templates": "the {c}\n"}


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as running:
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        yield running


def publish(server, repository, folder):
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}
    server.publish(repository, files | {"train/0.tar": b"large"}, COMMIT)


def test_a_fetch_with_max_items_serves_a_run_with_every_class(cli, server):
    publish(
        server, "clip-benchmark/wds_vtab-pets", write_shards("hub", [0] * 4 + [1] * 4 + [2] * 4, **PROMPTS)
    )
    with pytest.raises(UserError, match="vlbench fetch Pets data_root=data"):
        run(toys.Dual(), "classification", "Pets")
    assert cli("fetch", "Pets", "max_items=3")[0] == 0
    assert len(list(Path("data").rglob("*.png"))) == 3
    assert not any("train" in path for path in server.asked())
    result, records = run(toys.Dual(), "classification", "Pets", max_items=3)
    assert [record["label"] for record in records] == ["ant", "bee", "cat"]
    assert [Path(record["img_path"]).read_bytes() for record in records] == [png(0), png(4), png(8)]
    assert result["run"]["dataset"]["commit"] == COMMIT
    assert result["run"]["protocol"]["templates"] == ["the {c}"]
    assert result["figures"]["total_acc"]["label"] == "mean per-class recall"
    assert any("lists 12 images, and the published figures are of 3,669" in note for note in result["notes"])


def test_flickr_comes_from_the_hub_and_names_its_split(cli, server):
    shards = write_shards("hub", ["a\nb", "c", "d\ne"], "txt", dataset_type="retrieval\n")
    publish(server, "clip-benchmark/wds_flickr30k", shards)
    assert cli("fetch", "Flickr30k")[0] == 0
    result, _ = run(toys.Dual(), "retrieval", "Flickr30k")
    assert (result["counts"]["images"], result["counts"]["captions"]) == (3, 5)
    assert (result["run"]["dataset"]["split"], result["run"]["dataset"]["commit"]) == (
        "Karpathy test",
        COMMIT,
    )


def test_coco_fetches_only_the_photos_that_are_wanted(cli, server):
    rows = [{"image": f"val2014/{n}.jpg", "caption": [f"caption {n}"]} for n in range(4)]
    server.files["coco/annotations/coco_karpathy_test.json"] = json.dumps(rows).encode()
    server.files |= {f"coco/val2014/{n}.jpg": png(n) for n in range(4)}
    assert cli("fetch", "COCO", "max_items=3", "--mirror", server.url)[0] == 0
    assert sorted(path.name for path in Path("data/coco/val2014").glob("*.jpg")) == [
        "0.jpg",
        "1.jpg",
        "2.jpg",
    ]
    result, _ = run(toys.Dual(), "retrieval", "COCO", max_items=3)
    assert any("another, easier benchmark" in note for note in result["notes"])


def test_cocos_real_split_has_the_published_size(shared):
    dataset = build_dataset(
        compose(["task=retrieval", "dataset=COCO"], values={"data_root": shared / "data"})
    )
    items = dataset.items()
    assert (len(items), sum(len(item.captions) for item in items), dataset.notes()) == (5000, 25010, [])
    assert items[0].images[0].path.endswith("coco/val2014/COCO_val2014_000000391895.jpg")


def test_the_sixteen_sets_have_their_own_sources_and_headlines():
    sets = [
        build_dataset(compose([f"dataset={cell.dataset}"])) for cell in find_suite("Classification").cells
    ]
    assert len({dataset.sources()[0].hub for dataset in sets}) == 16
    assert {dataset.name for dataset in sets if dataset.balanced} == {
        "Caltech101",
        "Aircraft",
        "Flowers",
        "Pets",
    }


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("Pets", "clip_benchmark/wds_vtab-pets"),
        ("Flickr30k", "clip_benchmark/wds_flickr30k"),
        ("ColorSwap", "colorswap"),
        ("MMVP_VLM", "mmvp_vlm"),
        ("ARO_COCO_Order", "aro/coco_order"),
    ],
)
def test_hub_datasets_stay_where_earlier_versions_fetched_them(name, folder):
    (source,) = build_dataset(compose([f"dataset={name}"])).sources()
    assert source.path == Path("data", folder)
