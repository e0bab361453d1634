"""A dual encoder's scores, from embeddings that are each computed once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vlbench.engine import outputs
from vlbench.engine.core import Engine
from vlbench.engine.inputs import Answers, Picture
from vlbench.errors import ImageError, UserError


def cosines(engine: Engine, pictures: list[Picture]) -> Answers:
    stored = engine.store.get(picture.key for picture in pictures)
    captions = {key: text for picture in pictures for key, text in picture.captions.items()}
    vectors = {key: _unit(value) for key, value in engine.store.get(captions).items()}
    # Captions are encoded for a stretch of images at a time, so that results come steadily.
    upcoming = iter([p for p in pictures if p.key in stored] + [p for p in pictures if p.key not in stored])

    def answer(picture: Picture, embedding: bytes) -> dict[bytes, float]:
        if not picture.captions.keys() <= vectors.keys():
            vectors.update(_encode_next_captions(engine, picture, upcoming, vectors))
        image = _unit(embedding)
        if any(len(vectors[key]) != len(image) for key in picture.captions):
            raise UserError(
                f"{engine.name} returned the wrong shape: image and text embeddings must have one width, "
                f"but have {sorted({len(image), *(len(vectors[key]) for key in picture.captions)})}."
            )
        # Row by row, not a matrix product, whose rounding depends on a row's place.
        values = (np.stack([vectors[key] for key in picture.captions]) * image).sum(axis=1)
        return dict(zip(picture.captions, values.tolist(), strict=True))

    new = []
    for picture in pictures:
        if picture.key in stored:
            yield picture, answer(picture, stored[picture.key])
        else:
            new.append(picture)

    def encode(images: list[Any], indices: list[int]) -> list[bytes]:
        output = engine.ready().encode_images(images)
        rows = outputs.embeddings(output, [new[i].ref.path for i in indices], f"{engine.name}.encode_images")
        encoded = [row.tobytes() for row in rows]
        engine.store.put_soon({new[i].key: value for i, value in zip(indices, encoded, strict=True)})
        return encoded

    for index, value in engine.map_images([picture.ref for picture in new], encode, "encode_images"):
        yield new[index], value if isinstance(value, ImageError) else answer(new[index], value)


def _encode_next_captions(
    engine: Engine, picture: Picture, upcoming: Iterator[Picture], known: dict[bytes, Any]
) -> dict[bytes, NDArray[np.float64]]:
    """Encode the new captions of `picture`, and those of the pictures after it up to a few full batches."""
    wanted = {key: text for key, text in picture.captions.items() if key not in known}
    while len(wanted) < 4 * engine.batch_size("encode_texts") and (other := next(upcoming, None)):
        wanted.update((key, text) for key, text in other.captions.items() if key not in known)

    def encode(keys: list[bytes]) -> list[bytes]:
        texts = [wanted[key] for key in keys]
        output = engine.ready().encode_texts(list(texts))
        names = [f"the caption {text!r}" for text in texts]
        return [row.tobytes() for row in outputs.embeddings(output, names, f"{engine.name}.encode_texts")]

    vectors = {}
    for done in engine.map_batches(sorted(wanted, key=lambda key: len(wanted[key])), encode, "encode_texts"):
        engine.store.put_soon(dict(done))
        vectors.update({key: _unit(value) for key, value in done})
    return vectors


def _unit(embedding: bytes) -> NDArray[np.float64]:
    """A zero vector stays zero, as in torch's `normalize`, so its captions tie."""
    vector = np.frombuffer(embedding, np.float32).astype(np.float64)
    return vector / (np.sqrt(vector @ vector) or 1.0)
