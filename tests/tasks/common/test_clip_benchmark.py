"""Every metric against CLIP_benchmark's, on seeded weights and on data that its own exporter wrote."""

import io
import json

import numpy as np
import open_clip
import pytest
import torch
from clip_benchmark import webdataset_builder as exporter
from clip_benchmark.datasets.builder import build_wds_dataset, image_captions_collate_fn
from clip_benchmark.metrics import zeroshot_classification, zeroshot_retrieval
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

from doubles.tiny_clips import save_clip
from doubles.zero_shot import png, run, write, write_folders

CLASSES = ["ant", "bee", "cat", "dog", "electric eel", "fox", "gnu", "hen"]
TEMPLATES = ["a photo of a {c}.", "a photo of the small {c}.", "{c}, drawn"]
WORDS = "red small wet old dog cat boat tree runs sits near under".split()  # noqa: SIM905


class Exported(list):
    classes, templates = CLASSES, TEMPLATES


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "tiny.pt"
    model, preprocess = save_clip("tiny", path)

    def ours(task, data, **options):
        settings = {"model.arch": "tiny", "model.pretrained": path, "dataset.path": data}
        return run("clip", task, "custom", **settings, **options)

    return model, preprocess, ours


@pytest.fixture(autouse=True)
def peer_settings(monkeypatch):
    """The exporter would fork eight loaders, and `accuracy` calls float() on an array, which NumPy 2.4 refuses."""
    monkeypatch.setattr(
        torch.utils.data,
        "DataLoader",
        lambda data, **options: DataLoader(data, **options | {"num_workers": 0}),
    )
    accuracy, to_numpy = zeroshot_classification.accuracy, torch.Tensor.numpy

    def with_scalars(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "numpy", lambda tensor: to_numpy(tensor).squeeze())
            return accuracy(*arguments, **options)

    monkeypatch.setattr(zeroshot_classification, "accuracy", with_scalars)


def export(convert, answers, image_format):
    images = [Image.open(io.BytesIO(png(seed, (50, 40)))) for seed in range(len(answers))]
    options = {"transform": exporter.PIL_to_bytes(image_format), "image_format": image_format, "max_count": 7}
    convert(Exported(zip(images, answers, strict=True)), "test", "wds", **options)


def assert_equal(result, expected, count):
    assert len(expected) == count
    assert {name: result["metrics"][name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert any(0 < value < 1 for value in expected.values())


def classify(model, data):
    tokenizer, loader = open_clip.get_tokenizer("tiny"), DataLoader(data, batch_size=16)
    return zeroshot_classification.evaluate(
        model, loader, tokenizer, data.classes, TEMPLATES, "cpu", amp=False
    )


@pytest.mark.parametrize("image_format", ["webp", "jpg"])
def test_classification_of_an_exported_set(clip, image_format):
    model, preprocess, ours = clip
    export(exporter.convert_dataset, np.random.default_rng(0).integers(0, 8, 80).tolist(), image_format)
    data = build_wds_dataset("wds", preprocess, data_dir="wds")
    result, records = ours("classification", "wds")
    assert_equal(result, classify(model, data), 3)

    tokenizer = open_clip.get_tokenizer("tiny")
    classifier = zeroshot_classification.zero_shot_classifier(
        model, tokenizer, CLASSES, TEMPLATES, "cpu", False
    )
    logits, _ = zeroshot_classification.run_classification(
        model, classifier, DataLoader(data, 16), "cpu", False
    )
    scores = [[each["score"] for each in record["top5"]] for record in records]
    np.testing.assert_allclose(scores, logits.topk(5).values / 100, atol=1e-5, rtol=0)
    assert [record["predicted_index"] for record in records] == logits.argmax(1).tolist()


def test_classification_of_folders(clip):
    model, preprocess, ours = clip
    write_folders("zoo", {name: 2 + len(name) + index for index, name in enumerate(CLASSES)})
    result, _ = ours("classification", "zoo", **{"dataset.templates": TEMPLATES})
    assert_equal(result, classify(model, ImageFolder("zoo", preprocess)), 3)


def retrieve(model, data):
    loader = DataLoader(data, batch_size=16, collate_fn=image_captions_collate_fn)
    return zeroshot_retrieval.evaluate(
        model, loader, open_clip.get_tokenizer("tiny"), "cpu", False, [1, 5, 10]
    )


def test_retrieval_of_an_exported_set(clip):
    model, preprocess, ours = clip
    rng = np.random.default_rng(0)
    captions = [[" ".join(rng.choice(WORDS, 6)) for _ in range(rng.integers(1, 6))] for _ in range(30)]
    captions[0][0] = "a caption\nof two lines " + "and more " * 60
    export(exporter.convert_retrieval_dataset, captions, "webp")
    result, _ = ours("retrieval", "wds")
    assert_equal(result, retrieve(model, build_wds_dataset("wds", preprocess, data_dir="wds")), 6)
    assert result["counts"]["truncated"] == 1


def test_retrieval_of_real_photos_and_captions(clip, shared):
    model, preprocess, ours = clip
    photos = sorted((shared / "data/coco/val2017").glob("*.jpg"))[:30]
    listed = json.loads((shared / "data/coco/annotations/coco_karpathy_test.json").read_bytes())
    rows = [
        {"image": str(photo), "caption": row["caption"]} for photo, row in zip(photos, listed, strict=False)
    ]
    data = [(preprocess(Image.open(row["image"]).convert("RGB")), row["caption"]) for row in rows]
    assert_equal(ours("retrieval", write("set.json", json.dumps(rows)))[0], retrieve(model, data), 6)


def test_an_exported_multi_label_set_is_refused(cli):
    export(
        lambda *arguments, **options: exporter.convert_dataset(*arguments, **options, multilabel=True),
        torch.eye(8),
        "png",
    )
    code, _, err = cli("model=blind_length", "task=classification", "dataset=custom", "dataset.path=wds")
    assert code and "multi-label" in err
