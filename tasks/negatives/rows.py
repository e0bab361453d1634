"""The rows that the generator made, and the captions that it passed over."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from vlbench.tasks.negatives.slots import Caption, Slot, replaced
from vlbench.tasks.negatives.words import Term


class Reason(IntEnum):
    """Why a caption with a listed word gave no row. They are in the order of the generator's steps."""

    UNSAFE = 0
    NO_PARTNER = 1
    MAY_BE_TRUE = 2
    GUESSABLE = 3
    LEFT_OVER = 4


class Row(NamedTuple):
    photo: int
    positive: str
    negative: str
    category: str


class Negatives:
    """It collects the rows, and the reason for each caption that gave none."""

    def __init__(self) -> None:
        self.repeated = 0
        self.unlisted = 0
        """How many English captions have no listed word."""
        self.not_english: list[str] = []
        self.loose = 0
        """How many rows were made with no limit on what the rest of their caption gives away."""
        self._twins: list[list[Row]] = []
        self._used: set[tuple[str, Caption]] = set()
        self._reasons: defaultdict[str, dict[Caption, Reason]] = defaultdict(dict)

    def add(self, category: str, twins: Sequence[Sequence[tuple[Slot, Term]]]) -> None:
        """Add two rows that balance each other. Each is given by the changes to its caption."""
        captions = [changes[0][0].caption for changes in twins]
        self._used.update((category, caption) for caption in captions)
        self._twins.append(
            [
                Row(caption.photo, caption.text, replaced(changes), category)
                for caption, changes in zip(captions, twins, strict=True)
            ]
        )

    def pass_over(self, category: str, caption: Caption, reason: Reason) -> None:
        """Record that the caption came as far as this step. Its furthest step counts, unless it gives a row."""
        reasons = self._reasons[category]
        reasons[caption] = max(reason, reasons.get(caption, reason))

    def rows(self) -> list[Row]:
        """Return the rows, with each beside its twin, so that the first few of them are balanced too."""
        return [row for twins in sorted(map(sorted, self._twins)) for row in twins]

    def passed_over(self) -> dict[str, Counter[Reason]]:
        """Return, for each category with a word in some caption, how many such captions gave no row, and why."""
        return {
            category: Counter(
                why for caption, why in reasons.items() if (category, caption) not in self._used
            )
            for category, reasons in sorted(self._reasons.items())
        }
