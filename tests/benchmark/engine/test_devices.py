from pathlib import Path

import pytest
import torch

import vlbench
from vlbench.engine.devices import resolve_device

from doubles import runs, toys
from doubles.tiny_clips import save_clip

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize(("has_cuda", "has_mps", "chosen"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_auto_prefers_cuda_then_mps(monkeypatch, has_cuda, has_mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    assert resolve_device("auto") == chosen


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "meta"])
def test_an_absent_device_is_an_error_not_a_fallback(name):
    with pytest.raises(vlbench.UserError, match=name):
        resolve_device(name)


def test_a_wrapper_that_does_not_cast_itself_gets_autocast():
    seen = set()

    class Plain(vlbench.PairScorer):
        def score(self, images, texts):
            seen.add((torch.ones(2, 2) @ torch.ones(2, 2)).dtype)
            return [[0.5] * len(row) for row in texts]

    vlbench.evaluate(Plain(), dataset=toys.write_pairs(), precision="bf16", device="cpu", num_samples=0)
    assert seen == {torch.bfloat16}


def clip_scores(name, **options):
    options |= {"model.arch": "tiny", "model.pretrained": "tiny.pt", "model.name": name}
    vlbench.evaluate(
        "clip", dataset=Path("pairs.csv"), cache_dir=None, batch_size=4, num_samples=0, **options
    )
    return [record[key] for record in runs.records(name) for key in ("pos_score", "neg_score")]


@pytest.mark.parametrize(
    ("device", "precision", "tolerance"),
    [
        ("cpu", "bf16", 3e-2),
        pytest.param("cuda", "fp32", 1e-5, marks=cuda),
        pytest.param("cuda", "bf16", 3e-2, marks=cuda),
        pytest.param("cuda", "fp16", 5e-3, marks=cuda),
    ],
)
def test_other_devices_and_precisions_agree_with_fp32_on_the_cpu(device, precision, tolerance):
    toys.write_pairs()
    save_clip("tiny", "tiny.pt")
    other = clip_scores("other", device=device, precision=precision)
    assert other == pytest.approx(clip_scores("plain", device="cpu"), abs=tolerance)
    assert runs.result("other")["run"]["device"] == device


def test_the_callers_autocast_does_not_reach_fp32_scores():
    toys.write_pairs()
    save_clip("tiny", "tiny.pt")
    with torch.autocast("cpu", torch.bfloat16):
        inside = clip_scores("inside", device="cpu")
    assert inside == clip_scores("plain", device="cpu")


@cuda
def test_prepared_tensors_arrive_on_the_gpu():
    class Checking(toys.Pair):
        uses_device = True

        def prepare_image(self, image):
            return torch.full((3, 512, 512), float(image.getpixel((0, 0))[0]))

        def score(self, images, texts):
            assert all(image.is_cuda for image in images)
            return [[float(image.mean()) / 255] * len(row) for image, row in zip(images, texts, strict=True)]

    vlbench.evaluate(Checking(), dataset=toys.write_pairs(), batch_size=2, num_samples=0)
    expected = [index % 12 * 7 / 255 for index in range(36)]
    assert [record["pos_score"] for record in runs.records("Checking")] == pytest.approx(expected)


def test_the_callers_autocast_keeps_its_gradients():
    class Linear(vlbench.PairScorer):
        layer = torch.nn.Linear(1, 1)

        def score(self, images, texts):
            return [[self.layer(torch.ones(1, 1)).sigmoid().item()] * len(row) for row in texts]

    with torch.autocast("cpu", torch.bfloat16):
        vlbench.evaluate(Linear(), dataset=toys.write_pairs(), precision="bf16", device="cpu", num_samples=0)
        Linear.layer(torch.ones(1, 1)).backward()
    assert Linear.layer.weight.grad == 1
