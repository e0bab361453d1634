"""The photo that was hashed is the one that is scored."""

import hashlib
import os
import sys
from pathlib import Path

import pytest
from PIL import Image

import vlbench
from vlbench.engine import photos
from vlbench.engine.core import Engine
from vlbench.engine.embeddings import embed_images
from vlbench.engine.matching import match
from vlbench.engine.photos import FileChangedError
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Runtime
from vlbench.storage import hashes as digests

from doubles import runs, toys

REF = ImageRef("a.bmp")
WAYS = {
    "pairs": (toys.Pair, lambda engine: list(match(engine, [(REF, ["yes"])]))),
    "cosines": (toys.Dual, lambda engine: list(match(engine, [(REF, ["yes"])]))),
    "embeddings": (toys.Dual, lambda engine: list(embed_images(engine, [REF]))),
    "any method": (
        toys.Pair,
        lambda engine: list(engine.map_images([REF], lambda images, _: images, "score")),
    ),
}


def paint(red):
    Image.new("RGB", (8, 8), (red, 0, 0)).save(REF.path)


@pytest.fixture(params=["just written", "settled"])
def age(request, monkeypatch):
    if request.param == "settled":
        monkeypatch.setattr(digests, "_SETTLED_NS", 0)


class Red(vlbench.PairScorer):
    uses_device, fingerprint = False, "v1"

    def load(self):
        if Path("disturb").exists():
            paint(0)

    def score(self, images, texts):
        return [
            [image.getpixel((0, 0))[0] / 255] * len(row) for image, row in zip(images, texts, strict=True)
        ]


class RedFromPaths:
    fingerprint = "v1"

    def predict(self, paths, texts, src_type):
        if Path("disturb").exists():
            paint(0)
        return {"probs": [[0, Image.open(path).getpixel((0, 0))[0] / 255] for path in paths]}


@pytest.mark.parametrize("wrapper", [Red, RedFromPaths])
def test_a_photo_that_is_replaced_and_put_back_gets_its_own_score(wrapper, monkeypatch):
    def score():
        vlbench.evaluate("red", dataset="pairs.csv", num_samples=0, overwrite=True, config_dir="my")
        return runs.records("red")[0]["pos_score"]

    monkeypatch.setitem(sys.modules, "reds", sys.modules[__name__])
    Path("my/model").mkdir(parents=True)
    Path("my/model/red.yaml").write_text(f"_target_: reds.{wrapper.__name__}\nname: red")
    Path("pairs.csv").write_text("image,positive,negative\na.bmp,a red wall,a blue wall\n")
    paint(255)
    Path("disturb").touch()
    with pytest.raises(vlbench.UserError, match=r"a\.bmp changed during the run"):
        score()
    Path("disturb").unlink()
    paint(255)
    assert score() == 1


@pytest.mark.parametrize("moment", ["before the lookup", "before decoding"])
@pytest.mark.parametrize("way", WAYS)
def test_a_photo_that_is_not_what_was_promised_is_never_scored(way, moment, age, monkeypatch):
    def replace(*_):
        Image.new("RGB", (9, 9)).save(REF.path)

    model, ask = WAYS[way]
    paint(255)
    engine = Engine(model(), Runtime())
    assert engine.digests.of([REF.path]) == [hashlib.sha256(Path(REF.path).read_bytes()).digest()]
    engine.digests.expected = engine.digests.hashes([REF.path])
    if moment == "before the lookup":
        replace()
    else:
        monkeypatch.setattr(model, "load", replace)
    with pytest.raises(FileChangedError, match=r"a\.bmp changed"):
        ask(engine)
    assert toys.calls("image") == []
    engine.digests.expected = engine.digests.hashes([REF.path])
    assert not isinstance(ask(engine)[0][1], ImageError)


def test_a_file_is_hashed_once_in_a_process(monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(digests, "_SETTLED_NS", 0)
    monkeypatch.setattr(photos, "hashlib", None)
    monkeypatch.setattr(
        digests.hashlib, "file_digest", lambda *args: hashed.append(args) or file_digest(*args)
    )
    paint(255)
    for model, ask in WAYS.values():
        engine = Engine(model(), Runtime())
        engine.digests.of([REF.path, REF.path])
        ask(engine)
    assert len(hashed) == 1


@pytest.mark.parametrize(("make", "message"), [(os.mkfifo, "not a regular file"), (os.mkdir, "a folder")])
def test_what_is_no_file_is_refused_unread(make, message):
    make(REF.path)
    [(_, error)] = WAYS["any method"][1](Engine(toys.Pair(), Runtime()))
    assert isinstance(error, ImageError)
    assert message in str(error)
