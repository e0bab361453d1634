"""A pair scorer's scores, with all the new captions of an image in one call."""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from typing import Any

from vlbench.engine import outputs
from vlbench.engine.core import Engine
from vlbench.engine.inputs import Answers, ImageRequests
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.score import Score
from vlbench.wrapping.legacy import LegacyScorer

_VALUE = struct.Struct("<d")

_Unscored = tuple[ImageRequests, list[bytes]]
"""An image, and the keys of its captions that have no score yet."""


def pair_scores(engine: Engine, images: list[ImageRequests], following: Sequence[ImageRef]) -> Answers:
    stored = engine.store.get(image.key + key for image in images for key in image.captions)
    new: list[_Unscored] = []

    def answer(image: ImageRequests) -> dict[bytes, float]:
        return {key: _unpacked(stored[image.key + key]) for key in image.captions}

    for image in images:
        if keys := [key for key in image.captions if image.key + key not in stored]:
            new.append((image, keys))
        else:
            yield image, answer(image)

    def run(prepared: list[Any], indices: list[int]) -> list[dict[bytes, float]]:
        batch = [new[index] for index in indices]
        if len(batch) > 1:
            fresh = _score(engine, prepared, batch)
        else:  # One image may still have more captions than fit.
            [(image, keys)] = batch
            parts = engine.batches.map(
                keys,
                lambda some: list(_score(engine, prepared, [(image, some)]).values()),
                "captions",
                len(keys),
            )
            fresh = {image.key + key: value for done in parts for key, value in done}
        engine.store.put_soon(fresh)
        stored.update(fresh)
        return [answer(image) for image, _ in batch]

    if photos := [image.photo for image, _ in new if image.photo is not None]:
        for index, result in engine.map_photos(photos, run, "score", following):
            yield new[index][0], result
    elif new:  # To a blind model all images are one.
        from PIL import Image

        yield new[0][0], run([Image.new("RGB", (1, 1))], [0])[0]


def _score(engine: Engine, prepared: list[Any], batch: list[_Unscored]) -> dict[bytes, bytes]:
    """The store's entries for one call of the wrapper."""
    texts = [[image.captions[key] for key in keys] for image, keys in batch]
    output = engine.call(lambda: engine.ready().score(list(prepared), [list(row) for row in texts]), "score")
    photos = [image.photo for image, _ in batch]
    if isinstance(engine.model, LegacyScorer):  # It has opened the files itself.
        for photo in filter(None, photos):
            photo.read()
    names = [photo.ref.path if photo else "a blank image" for photo in photos]
    rows = outputs.pair_scores(output, names, texts, f"{engine.name}.score")
    return {
        image.key + key: _packed(value)
        for (image, keys), row in zip(batch, rows, strict=True)
        for key, value in zip(keys, row, strict=True)
    }


def _packed(value: float) -> bytes:
    return _VALUE.pack(value) + (json.dumps(value.details).encode() if isinstance(value, Score) else b"")


def _unpacked(entry: bytes) -> float:
    value: float = _VALUE.unpack_from(entry)[0]
    return Score(value, json.loads(entry[_VALUE.size :])) if len(entry) > _VALUE.size else value
