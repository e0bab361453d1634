"""The changes of wording that fool a model, from records that have a true and a false caption."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from vlbench.analysis.measuring import Scored
from vlbench.analysis.words import swap_between

Swap = tuple[str, str]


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


def count_swaps(results: Sequence[Scored]) -> dict[str, SwapCounts]:
    """By model, for one dataset."""
    about = results[0].entry.about
    if about.contrast is None:
        return {}
    known: dict[tuple[str, str], Swap | None] = {}
    counts = {one.entry.model: SwapCounts() for one in results}
    for one in results:
        own = counts[one.entry.model]
        for row in one.records or ():
            true, false = map(row.get, about.contrast)
            # A row with two images can be wrong though it prefers the true caption of the one that it shows.
            several = any(isinstance(row.get(name), list) and len(row[name]) > 1 for name in about.photos)
            if several or not (isinstance(true, str) and isinstance(false, str)):
                continue
            if (true, false) not in known:
                known[true, false] = swap_between(true, false)
            if (swap := known[true, false]) and row["result"] != "unscored":
                own.tried[swap] += 1
                if row["result"] == "incorrect":
                    own.fooled[swap] += 1
    return {model: found for model, found in counts.items() if found.tried}
