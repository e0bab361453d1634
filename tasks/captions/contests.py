"""The comparisons that decide a row, for each shape of row."""

from collections.abc import Sequence


def contests(scores: Sequence[Sequence[float]]) -> list[tuple[float, float]]:
    """The pairs (score of a match, score of a mismatch) that a row must all win.

    With two images, the two of Winoground's text score come before the two of its image score.
    """
    if len(scores) == 1:
        *true, false = scores[0]
        return [(score, false) for score in true]
    (first_own, first_other), (second_other, second_own) = scores
    return [
        (first_own, first_other),
        (second_own, second_other),
        (first_own, second_other),
        (second_own, first_other),
    ]
