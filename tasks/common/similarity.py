"""Cosines by matrix products, and the best of a row of scores."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Vectors = NDArray[np.float32]
Indices = NDArray[np.intp]

SHOWN = 5
"""How many of its best candidates a record keeps."""
_SCORES_PER_BLOCK = 2**23


class Candidates:
    """Unit vectors to rank. Equal ones are multiplied once, so that they tie exactly.

    A product's rounding depends on a row's place in it.
    """

    def __init__(self, vectors: Vectors) -> None:
        first: dict[bytes, int] = {}
        twins = [first.setdefault(vector.tobytes(), index) for index, vector in enumerate(vectors)]
        distinct, self._places = np.unique(twins, return_inverse=True)
        self._matrix = vectors[distinct].astype(np.float64)

    def cosines(self, queries: Vectors) -> Iterator[Scores]:
        """A row of scores for each of the unit vectors `queries`. Only a block of rows is held at a time."""
        step = max(1, _SCORES_PER_BLOCK // len(self._places))
        for start in range(0, len(queries), step):
            yield from self.block(queries[start : start + step])

    def block(self, queries: Vectors) -> Scores:
        """[queries, candidates], all at once."""
        scores = queries.astype(np.float64) @ self._matrix.T
        return scores if len(self._matrix) == len(self._places) else scores.take(self._places, axis=1)


def best(scores: Scores, count: int = SHOWN) -> Indices:
    """The indices of the `count` highest scores, best first. Of equal scores the lowest index is first."""
    if count >= len(scores):
        return np.argsort(-scores, kind="stable")
    least = np.partition(scores, -count)[-count]
    above = np.flatnonzero(scores > least)
    level = np.flatnonzero(scores == least)[: count - len(above)]
    return np.concatenate([above[np.argsort(-scores[above], kind="stable")], level])
