"""A dual encoder's scores, from embeddings that are each computed once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from vlbench.engine.core import Engine
from vlbench.engine.embeddings import (
    BATCHES_SORTED_TOGETHER,
    check_widths,
    encode_texts,
    image_embeddings,
    unit,
)
from vlbench.engine.inputs import Answers, ImageRequests
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef


def cosines(engine: Engine, images: list[ImageRequests], following: Sequence[ImageRef]) -> Answers:
    by_key = {image.key: image for image in images}
    stored = engine.store.get(by_key)
    known = engine.store.get({key for image in images for key in image.captions})
    vectors = {key: unit(value) for key, value in known.items()}
    upcoming = iter(sorted(images, key=lambda image: image.key not in stored))

    def encode_captions_from(image: ImageRequests) -> None:
        """For a stretch of images at a time, so that results come steadily."""
        wanted = {key: text for key, text in image.captions.items() if key not in vectors}
        enough = BATCHES_SORTED_TOGETHER * engine.batch_size("encode_texts")
        while len(wanted) < enough and (other := next(upcoming, None)):
            wanted.update((key, text) for key, text in other.captions.items() if key not in vectors)
        vectors.update((key, unit(value)) for key, value in encode_texts(engine, wanted).items())

    photos = {image.key: image.photo for image in images if image.photo is not None}
    for image_key, embedding in image_embeddings(engine, photos, stored, following):
        image = by_key[image_key]
        if isinstance(embedding, ImageError):
            yield image, embedding
            continue
        if not image.captions.keys() <= vectors.keys():
            encode_captions_from(image)
        seen, read = unit(embedding), [vectors[key] for key in image.captions]
        check_widths(engine, {len(seen), *map(len, read)})
        # Row by row, not a matrix product, whose rounding depends on a row's place.
        values = (np.stack(read) * seen).sum(axis=1)
        yield image, dict(zip(image.captions, values.tolist(), strict=True))
