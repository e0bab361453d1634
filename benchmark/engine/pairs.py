"""A pair scorer's scores, with all the new captions of an image in one call."""

from __future__ import annotations

import struct
from typing import Any

from vlbench.engine import outputs
from vlbench.engine.core import Engine, OutOfMemoryError
from vlbench.engine.inputs import Answers, Picture, reads_images

_SCORE = struct.Struct("<d")
_TOO_MANY = object()


def pair_scores(engine: Engine, pictures: list[Picture]) -> Answers:
    stored = engine.store.get(picture.key + key for picture in pictures for key in picture.captions)
    new: list[tuple[Picture, list[bytes]]] = []

    def answer(picture: Picture) -> dict[bytes, float]:
        return {key: _SCORE.unpack(stored[picture.key + key])[0] for key in picture.captions}

    for picture in pictures:
        if keys := [key for key in picture.captions if picture.key + key not in stored]:
            new.append((picture, keys))
        else:
            yield picture, answer(picture)

    def score(images: list[Any], batch: list[tuple[Picture, list[bytes]]]) -> None:
        texts = [[picture.captions[key] for key in keys] for picture, keys in batch]
        try:
            output = engine.call(lambda: engine.ready().score(images, [list(row) for row in texts]), "score")
        except OutOfMemoryError:
            if len(batch) > 1 or len(texts[0]) == 1:
                raise
            output = _TOO_MANY
        if output is _TOO_MANY:  # One image has more captions than fit.
            picture, keys = batch[0]
            score(images, [(picture, keys[: len(keys) // 2])])
            score(images, [(picture, keys[len(keys) // 2 :])])
            return
        rows = outputs.pair_scores(output, [p.ref.path for p, _ in batch], texts, f"{engine.name}.score")
        fresh = {
            picture.key + key: _SCORE.pack(value)
            for (picture, keys), row in zip(batch, rows, strict=True)
            for key, value in zip(keys, row, strict=True)
        }
        engine.store.put_soon(fresh)
        stored.update(fresh)

    def run(images: list[Any], indices: list[int]) -> list[dict[bytes, float]]:
        score(images, [new[index] for index in indices])
        return [answer(new[index][0]) for index in indices]

    if reads_images(engine.model):
        for index, result in engine.map_images([picture.ref for picture, _ in new], run, "score"):
            yield new[index][0], result
    elif new:  # To a blind model all images are one.
        from PIL import Image

        yield new[0][0], run([Image.new("RGB", (1, 1))], [0])[0]
