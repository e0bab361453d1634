import os
import threading
import time
from contextlib import closing
from operator import methodcaller
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vlbench
from vlbench.data import images as decoding
from vlbench.engine import core, devices, loader, matching
from vlbench.engine.core import Engine
from vlbench.engine.loader import Loader
from vlbench.engine.matching import match
from vlbench.engine.methods import Preparer
from vlbench.engine.photos import PhotoChangedError, PhotoDigests
from vlbench.engine.prepared import PreparedImages
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Runtime
from vlbench.interfaces.preprocessing import Preprocessing

LEVELS = np.random.default_rng(0).normal(size=(3, 256)).astype(np.float32)
SHRINK = Preprocessing("to 5 by 4", methodcaller("resize", (5, 4)), LEVELS)


class Bytes(vlbench.PairScorer):
    uses_device = False

    def __init__(self, preprocessing=SHRINK, in_score=lambda: None):
        self.preprocessing, self.in_score, self.seen = preprocessing, in_score, []

    def shared_preprocessing(self):
        return self.preprocessing

    def score(self, images, texts):
        self.in_score()
        self.seen += [image.clone() for image in images]
        return [[float(image.zero_().sum())] * len(row) for image, row in zip(images, texts, strict=True)]


@pytest.fixture
def refs():
    for index in range(12):
        pixels = np.random.default_rng(index).integers(0, 256, (9, 6 + index % 2, 3), np.uint8)
        Image.fromarray(pixels).save(f"{index}.png")
    return [ImageRef(f"{index}.png") for index in range(12)]


@pytest.fixture
def decoded(monkeypatch):
    paths, open_image = [], decoding.open_image
    monkeypatch.setattr(
        decoding, "open_image", lambda ref, data: paths.append(ref.path) or open_image(ref, data)
    )
    return paths


def run(model, refs, **options):
    with closing(Engine(model, Runtime(), **options)) as engine:
        list(match(engine, [(ref, "a") for ref in refs]))
    return model.seen


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("prepare", [SHRINK.prepare, np.asarray], ids=["one size", "own sizes"])
def test_a_wrapper_gets_exactly_its_own_pixels_whatever_the_last_one_did_to_them(refs, prepare, workers):
    preprocessing, kept = Preprocessing("mine", prepare, LEVELS), PreparedImages(1e6)
    for _ in range(2):
        for ref, seen in zip(
            refs, run(Bytes(preprocessing), refs, workers=workers, prepared=kept), strict=True
        ):
            pixels = np.asarray(prepare(Image.open(ref.path)))
            assert seen.tolist() == [LEVELS[c][pixels[..., c]].tolist() for c in range(3)]
            assert torch.equal(seen, preprocessing(Image.open(ref.path)))


def test_levels_need_bytes(refs):
    with pytest.raises(vlbench.UserError, match=r"has levels.*gave \[9, 6\] of uint8"):
        run(Bytes(Preprocessing("grey", methodcaller("convert", "L"), LEVELS)), refs)


def test_a_photo_is_prepared_once_for_each_preprocessing_as_far_as_the_budget_goes(refs, decoded):
    def decodes(preprocessing, some=refs):
        decoded.clear()
        run(Bytes(preprocessing), some, prepared=kept)
        return len(decoded)

    kept, other = PreparedImages(1e6), Preprocessing("other", np.asarray, LEVELS)
    assert [decodes(SHRINK), decodes(SHRINK)] == [12, 0]
    kept.limit_to(kept.size / 2)
    assert [decodes(SHRINK), decodes(SHRINK), decodes(other), decodes(other)] == [6, 6, 12, 8]
    assert decodes(other, [ImageRef("0.png", (0, 0, 2, 2))]) == 1


@given(
    st.integers(0, 5000),
    st.lists(st.tuples(st.sampled_from("abc"), st.binary(max_size=1), st.integers(0, 900))),
)
def test_kept_images_stay_within_the_budget_and_under_their_own_names(budget, entries):
    kept, given = PreparedImages(budget), {}
    for name, key, size in entries:
        image = np.zeros(size, np.uint8)
        given[id(image)] = name, key, image
        kept.put(name, key, image)
    held = {(name, key): image for name, key, _ in entries if (image := kept.get(name, key)) is not None}
    assert all(given[id(image)][:2] == place for place, image in held.items())
    assert sum(image.nbytes for image in held.values()) <= kept.size <= budget


def test_decoding_runs_ahead_into_the_next_window(refs, decoded, monkeypatch):
    monkeypatch.setattr(matching, "_WINDOW", 2)
    run(Bytes(in_score=lambda: wait_until(lambda: "2.png" in decoded)), refs, batch_size=2)
    assert sorted(decoded) == sorted(ref.path for ref in refs)


def test_decoding_runs_ahead_into_the_next_cell(refs, decoded):
    model = Bytes(in_score=lambda: wait_until(lambda: "6.png" in decoded))
    with closing(Engine(model, Runtime(), 4)) as engine:
        engine.look_ahead(lambda: [ImageRef("absent.png"), *refs[5:]])
        wait_until(lambda: "vlbench-ahead" not in [thread.name for thread in threading.enumerate()])
        list(match(engine, [(ref, "a") for ref in refs[:6]]))
        Image.new("RGB", (5, 4)).save("6.png")
        engine.look_ahead(lambda: 1 / 0)
        list(match(engine, [(ref, "a") for ref in refs[6:]]))
    assert sorted(decoded) == sorted([*(ref.path for ref in refs), "6.png"])
    assert model.seen[6].flatten(1).tolist() == [[level] * 20 for level in LEVELS[:, 0].tolist()]


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "GET was unable to find an engine to execute this computation",
        "MPS backend out of memory (MPS allocated: 9.00 GB)",
        "Invalid buffer size: 14.40 GB",
    ],
)
def test_running_out_of_memory_in_an_upload_halves_the_batch_and_the_look_ahead(refs, monkeypatch, message):
    to_device, stream, aheads = core.to_device, Loader.stream, []

    def upload(images, *rest):
        if len(images) > 2:
            raise RuntimeError(message)
        return to_device(images, *rest)

    monkeypatch.setattr(core, "to_device", upload)
    monkeypatch.setattr(Loader, "stream", lambda *args: aheads.append(args[2]) or stream(*args))
    leads = []
    assert len(run(Bytes(in_score=lambda: leads.append(aheads[0]())), refs, batch_size=8)) == 12
    assert leads == [4 * 2] * 6


def test_another_error_is_not_taken_for_want_of_memory():
    assert not devices.is_out_of_memory(RuntimeError("CUDA error: an illegal memory access was encountered"))


def test_the_cores_are_those_that_the_job_was_given(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(devices, "_CPU_QUOTA", Path("cpu.max"))
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    Path("cpu.max").write_text("max 100000\n")
    assert devices.cores() == 64
    Path("cpu.max").write_text("2350000 100000\n")
    assert devices.cores() == 24
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "16")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert (devices.cores(), devices.cores_per_rank()) == (16, 4)


@pytest.mark.parametrize(("running", "switches"), [(1.0, False), (0.4, True)])
def test_threads_that_wait_hand_over_to_processes_which_give_the_same(refs, monkeypatch, running, switches):
    monkeypatch.setattr(loader, "_PHOTOS_PER_MEASUREMENT", 4)
    clocks = {"perf_counter": time.thread_time, "thread_time": lambda: running * time.thread_time()}
    monkeypatch.setattr(loader, "time", SimpleNamespace(**clocks))
    Path("11.png").write_bytes(b"no picture")
    photos = list(PhotoDigests(None).photos(refs).values())
    with closing(Loader(Preparer("mine", SHRINK.prepare, SHRINK), 2, PreparedImages(), True)) as ours:

        def prepared():
            return [
                str(one) if isinstance(one, ImageError) else one.tolist()
                for one in ours.stream(photos, lambda: 4)
            ]

        expected = prepared()
        assert "not a readable image" in expected[-1]
        assert (prepared(), bool(ours._processes)) == (expected, switches)
        if not switches:
            return
        wait_until(lambda: prepared() and ours.processes == len(ours._processes))
        monkeypatch.setattr(loader, "decode", None)
        assert prepared() == expected
        Image.new("RGB", (3, 3)).save("0.png")
        with pytest.raises(PhotoChangedError):
            prepared()
        children = [process._process for process in ours._processes.values()]
        for child in children:
            child.stdin.close()  # As when the run is killed.
        assert {child.wait(120) for child in children} == {0}


def test_a_preprocessing_that_cannot_be_pickled_stays_in_threads(refs):
    photos = list(PhotoDigests(None).photos(refs).values())
    with closing(Loader(Preparer("mine", lambda image: image.size), 2, PreparedImages(), True)) as ours:
        ours.use_processes()
        assert (list(ours.stream(photos, lambda: 4)), ours.processes) == ([(6, 9), (7, 9)] * 6, 0)
