"""The items that one process scores, and dealing a run's items out to several."""

import heapq
import time
from collections.abc import Generator, Sequence
from typing import Any

from vlbench.errors import ImageError
from vlbench.interfaces.dataset import Item
from vlbench.interfaces.task import Context, Json, Task

Outcomes = Generator[tuple[int, Json | ImageError], None, None]


class Share:
    def __init__(self, task: Task[Any], items: Sequence[Item], context: Context[Any]) -> None:
        self._task, self._items, self._context = task, items, context
        self.seconds = 0.0
        """The time that `outcomes` took, without loading the model."""

    def outcomes(self) -> Outcomes:
        engine = self._context.engine
        start = time.perf_counter() - engine.load_seconds
        if self._items:
            yield from self._task.score(self._items, self._context)
        self.seconds = time.perf_counter() - engine.load_seconds - start


def deal(items: Sequence[Item], hands: int) -> list[list[int]]:
    """Indices for each rank. The rows of an image stay together, so that no image is encoded twice."""
    by_image: dict[str, list[int]] = {}
    for index, item in enumerate(items):
        by_image.setdefault(item.images[0].path if item.images else item.id, []).append(index)
    dealt: list[list[int]] = [[] for _ in range(hands)]
    loads = [(0, rank) for rank in range(hands)]
    for indices in by_image.values():
        load, rank = loads[0]
        dealt[rank] += indices
        heapq.heapreplace(loads, (load + len(indices), rank))
    return [sorted(indices) for indices in dealt]
