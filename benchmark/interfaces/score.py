"""A pair scorer's score, with the figures that it was made from."""

from collections.abc import Mapping
from typing import Self


class Score(float):
    """A float that `PairScorer.score` may return in place of a plain one.

    Its `details` are finite numbers by name. They are cached with it, and kept in the records.

    Example:
        Score(yes / (yes + no), {"p_yes": yes, "p_no": no})
    """

    details: dict[str, float]

    def __new__(cls, value: float, details: Mapping[str, float] | None = None) -> Self:
        score = super().__new__(cls, value)
        score.details = {str(name): float(number) for name, number in (details or {}).items()}
        return score
