"""Where a query's right answer stands among the candidates, and what a tie is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, pairwise
from math import comb

import numpy as np

from vlbench.tasks.common.similarity import Indices, Scores, best
from vlbench.tasks.retrieval.dataset import CaptionedImage


class Gallery:
    """Images and captions, numbered. An image's captions are neighbours, so its answers are a slice."""

    def __init__(self, items: Sequence[CaptionedImage]) -> None:
        self.items = items
        self.captions = [caption for item in items for caption in item.captions]
        self.owners = [index for index, item in enumerate(items) for _ in item.captions]
        ends = accumulate((len(item.captions) for item in items), initial=0)
        self.answers_of_images = [slice(*bounds) for bounds in pairwise(ends)]

    @property
    def answers_of_captions(self) -> Iterator[slice]:
        return (slice(owner, owner + 1) for owner in self.owners)


@dataclass(frozen=True, slots=True)
class Standing:
    """Of a query's best right answer."""

    above: int
    """Wrong candidates with a higher score."""
    tied: int
    """Wrong candidates with the same score."""
    tied_answers: int
    """Right ones with that score, itself included."""
    answer: int
    score: float | None
    """None if a matching head was not shown it."""
    found: tuple[tuple[int, float], ...]
    """The best candidates and their scores."""

    @property
    def rank(self) -> int:
        """From 1, behind all that it ties with."""
        return self.above + self.tied + 1

    def recall(self, k: int) -> Fraction | int:
        """The share of all orders of the tied candidates that put a right answer among the top `k`."""
        places = k - self.above
        if places <= 0 or places > self.tied:
            return int(places > 0)
        return 1 - Fraction(comb(self.tied, places), comb(self.tied + self.tied_answers, places))


Standings = tuple[list[Standing], list[Standing]]
"""Of each caption among the images, and of each image among the captions."""


def standing(scores: Scores, answers: slice) -> Standing:
    answer = answers.start + int(scores[answers].argmax())
    score = scores[answer]
    tied_answers = int(np.count_nonzero(scores[answers] == score))
    top = best(scores)
    return Standing(
        above=int(np.count_nonzero(scores > score)),
        tied=int(np.count_nonzero(scores == score)) - tied_answers,
        tied_answers=tied_answers,
        answer=answer,
        score=float(score),
        found=tuple(zip(top.tolist(), scores[top].tolist(), strict=True)),
    )


def shortlist(cosines: Scores, answers: slice, k: int) -> Indices:
    """The top `k`, in the order of their indices. A tie at the cut goes against a right answer."""
    lowered = cosines.copy()
    lowered[answers] = np.nextafter(cosines[answers], -np.inf)
    return np.sort(best(lowered, k))


def reranked(by_cosine: Standing, listed: Indices, scores: Scores, answers: slice) -> Standing:
    """The `listed` candidates are ranked by their `scores`, and the rest follow in the cosine's order."""
    top = best(scores)
    found = tuple(zip(listed[top].tolist(), scores[top].tolist(), strict=True))
    start, stop = np.searchsorted(listed, [answers.start, answers.stop]).tolist()
    if start < stop:
        among = standing(scores, slice(start, stop))
        return replace(among, answer=int(listed[among.answer]), found=found)
    above = max(by_cosine.above, len(listed))
    return replace(by_cosine, above=above, tied=by_cosine.rank - 1 - above, score=None, found=found)
