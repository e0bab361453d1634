"""The changes of wording that fool a model, from records that have a true and a false caption."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vlbench.interfaces.task import Json

Swap = tuple[str, str]
_MOST_WORDS = 3
_PUNCTUATION = ".,;:!?\"'“”‘’()"
_ARTICLES = {"a", "an"}


@dataclass
class SwapCounts:
    tried: Counter[Swap] = field(default_factory=Counter)
    fooled: Counter[Swap] = field(default_factory=Counter)

    def add(self, other: "SwapCounts") -> None:
        self.tried.update(other.tried)
        self.fooled.update(other.fooled)

    def worst(self, count: int) -> list[tuple[str, str, int, int]]:
        """(true words, false words, times fooled, times tried), the most often fooling first."""
        order = sorted(self.fooled, key=lambda swap: (-self.fooled[swap], self.tried[swap], swap))
        return [(*swap, self.fooled[swap], self.tried[swap]) for swap in order[:count]]


def count_swaps(records: Mapping[str, Sequence[Json]]) -> dict[str, SwapCounts]:
    """By model, for one dataset."""
    known: dict[tuple[str, str], Swap | None] = {}
    counts = {model: SwapCounts() for model in records}
    for model, rows in records.items():
        for row in rows:
            true, false = row.get("pos_txt"), row.get("neg_txt")
            # A row with two images can be wrong though it prefers the true caption of the one that it shows.
            if not (isinstance(true, str) and isinstance(false, str)) or "image_correct" in row:
                continue
            if (true, false) not in known:
                known[true, false] = swap_between(true, false)
            if (swap := known[true, false]) and row["result"] != "unscored":
                counts[model].tried[swap] += 1
                if row["result"] == "incorrect":
                    counts[model].fooled[swap] += 1
    return {model: found for model, found in counts.items() if found.tried}


def swap_between(true: str, false: str) -> Swap | None:
    """The few words of `true` that `false` replaces, and what with. One side is empty for an addition."""
    old, new = _words(true), _words(false)
    while old and new and _alike(old[0], new[0]):
        del old[0], new[0]
    while old and new and _alike(old[-1], new[-1]):
        del old[-1], new[-1]
    if len(old) == len(new):
        changed = [(one, other) for one, other in zip(old, new, strict=True) if not _alike(one, other)]
        if len(old) > 2 and len(changed) == 2 and changed[0] == changed[1][::-1]:
            return " … ".join(changed[0]), " … ".join(changed[1])
    return (" ".join(old), " ".join(new)) if 0 < max(len(old), len(new)) <= _MOST_WORDS else None


def _words(caption: str) -> list[str]:
    return [word for part in caption.lower().split() if (word := part.strip(_PUNCTUATION))]


def _alike(one: str, other: str) -> bool:
    return one == other or {one, other} == _ARTICLES
