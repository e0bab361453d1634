"""Scores of captions against images. Each distinct input reaches the model once.

Requests are taken a window at a time, grouped by image. Only a window's embeddings are held in memory;
those of earlier windows come back from the engine's store.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from vlbench.engine.core import Engine
from vlbench.engine.cosines import cosines
from vlbench.engine.inputs import ImageRequests, read_texts, reads_images
from vlbench.engine.pairs import pair_scores
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Model, PairScorer
from vlbench.interfaces.score import Score

__all__ = ["Scores", "match", "reads_images", "score_formula", "score_kind"]

Request = tuple[ImageRef, Sequence[str]]

_WINDOW = 4096
_NO_IMAGE = b"no image"


@dataclass(frozen=True, slots=True)
class Scores:
    values: list[float]
    truncated: int
    """How many of the captions were longer than the model reads."""
    details: Sequence[dict[str, float]] = ()
    """For each caption, what the model gave with its score. Empty if it gave nothing."""


def score_kind(model: Model) -> str:
    return model.score_kind if isinstance(model, PairScorer) and model.can(PairScorer) else "cosine"


def score_formula(model: Model) -> str:
    if isinstance(model, PairScorer) and model.can(PairScorer):
        return model.score_formula
    return "cosine of the image and text embeddings"


def match(
    engine: Engine, requests: Sequence[Request], capability: type[Model] | None = None
) -> Iterator[tuple[int, Scores | ImageError]]:
    """Yield (index, scores) for each request as soon as it is known."""
    paired = capability is PairScorer or (capability is None and engine.model.can(PairScorer))
    try:
        for window, following in pairwise(chain(_windows(requests), [[]])):
            yield from _match_window(engine, requests, window, [requests[i][0] for i in following], paired)
    finally:
        engine.store.flush()


def _match_window(
    engine: Engine, requests: Sequence[Request], window: list[int], following: list[ImageRef], paired: bool
) -> Iterator[tuple[int, Scores | ImageError]]:
    captions = read_texts(engine, {text for index in window for text in requests[index][1]})
    refs = dict.fromkeys(requests[index][0] for index in window)
    photos = engine.digests.photos(refs) if reads_images(engine.model) or not paired else {}
    keys = {ref: photo.key for ref, photo in photos.items() if not isinstance(photo, ImageError)}
    images: dict[bytes, ImageRequests] = {}
    for index in window:
        ref, texts = requests[index]
        photo = photos.get(ref)
        if isinstance(photo, ImageError):
            yield index, photo
            continue
        key = keys.get(ref, _NO_IMAGE)
        image = images.get(key) or images.setdefault(key, ImageRequests(key, photo))
        image.requests.append(index)
        for text in texts:
            image.captions.setdefault(captions[text].key, text)
    for image, answer in (pair_scores if paired else cosines)(engine, list(images.values()), following):
        for index in image.requests:
            if isinstance(answer, ImageError):
                yield index, answer
            else:
                read = [captions[text] for text in requests[index][1]]
                yield index, _scores([answer[r.key] for r in read], sum(r.truncated for r in read))


def _scores(values: list[float], truncated: int) -> Scores:
    if Score not in map(type, values):
        return Scores(values, truncated)
    return Scores(list(map(float, values)), truncated, [getattr(value, "details", {}) for value in values])


def _windows(requests: Sequence[Request]) -> Iterator[list[int]]:
    by_image: dict[ImageRef, list[int]] = {}
    for index, (ref, _) in enumerate(requests):
        by_image.setdefault(ref, []).append(index)
    window: list[int] = []
    texts: set[str] = set()
    for indices in by_image.values():
        for index in indices:
            window.append(index)
            texts.update(requests[index][1])
            # An image's captions stay together, unless they alone would overflow several windows.
            if max(len(texts), len(window)) >= _WINDOW * (1 if index == indices[-1] else 4):
                yield window
                window, texts = [], set()
    if window:
        yield window
