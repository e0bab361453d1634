"""What follows from which pairs of a row match: the comparisons that decide it, and its chance."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Literal

Pair = tuple[int, int]
"""An image and a caption, by their places in the row."""
Contest = tuple[Pair, Pair]
"""A match, and a mismatch that it must outscore."""
Matrix = Sequence[Sequence[float]]
"""`scores[i][c]` is the score of image i with caption c."""
Rule = Literal["text", "image", "group"]
"""text: each image prefers its captions. image: each caption prefers its images. group: both."""

_MOST_STATES = 2**16


@dataclass(frozen=True)
class Shape:
    """How many images and captions a row has, and which pairs match. Rows of one shape share the object."""

    images: int
    captions: int
    matches: frozenset[Pair]

    @cached_property
    def contests(self) -> dict[Rule, list[Contest]]:
        """A rule has none where the row does not test it, as `image` in a row of one image."""
        text: list[Contest] = []
        image: list[Contest] = []
        for i, c in sorted(self.matches):
            text += (((i, c), (i, d)) for d in range(self.captions) if (i, d) not in self.matches)
            image += (((i, c), (j, c)) for j in range(self.images) if (j, c) not in self.matches)
        return {"text": text, "image": image, "group": text + image}

    def deciding(self, rule: Rule) -> Rule:
        """`rule`, unless the row does not test it and would be right whatever its scores."""
        return rule if self.contests[rule] else "group"

    def won(self, scores: Matrix, rule: Rule = "group") -> list[bool]:
        """For each contest, whether the match scores strictly higher."""
        return [scores[i][c] > scores[j][d] for (i, c), (j, d) in self.contests[rule]]

    def tied(self, scores: Matrix, rule: Rule = "group") -> bool:
        return any(scores[i][c] == scores[j][d] for (i, c), (j, d) in self.contests[rule])

    def closest(self, scores: Matrix, image: int | None = None) -> Contest | None:
        """The weakest true caption of `image` and its strongest false one, or None if it lacks either.

        Without `image`, that of the first image with both. Where none has, it is a contest of two images.
        """
        contests = self.contests["text"] or self.contests["image"]
        if image is None:
            image = contests[0][0][0]
        own = (contest for contest in contests if contest[0][0] == image)
        return min(
            own, key=lambda pairs: (score_of(pairs[0], scores), -score_of(pairs[1], scores)), default=None
        )

    @cached_property
    def chances(self) -> dict[Rule, float | None]:
        """How often random scores win all of a rule's contests. None where that takes too long to count."""
        return {rule: _chance(contests) for rule, contests in self.contests.items()}


def score_of(pair: Pair, scores: Matrix) -> float:
    return scores[pair[0]][pair[1]]


def _chance(contests: Sequence[Contest]) -> float | None:
    """The exact share of all orders of the scores in which every contest is won.

    Rank the matches from the bottom up. Each in turn must be the highest among itself, the matches before
    it, and the mismatches that any of these must beat: of n random scores, that has the chance 1/n.
    Matches that face the same mismatches are interchangeable, so only their number is tracked.
    """
    rivals: dict[Pair, set[Pair]] = {}
    for match, mismatch in contests:
        rivals.setdefault(match, set()).add(mismatch)
    kinds = Counter(map(frozenset, rivals.values()))
    if prod(count + 1 for count in kinds.values()) > _MOST_STATES:
        return None
    chances: dict[tuple[int, ...], float] = {}
    for ranked in product(*(range(count + 1) for count in kinds.values())):
        beaten = frozenset().union(*(kind for kind, count in zip(kinds, ranked, strict=True) if count))
        ways = sum(
            count * chances[(*ranked[:last], count - 1, *ranked[last + 1 :])]
            for last, count in enumerate(ranked)
            if count
        )
        chances[ranked] = ways / (sum(ranked) + len(beaten)) if any(ranked) else 1.0
    return chances[tuple(kinds.values())]
