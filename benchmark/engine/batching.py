"""Batches that fit in memory: one that does not is halved, and so are all that follow it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from vlbench.engine import devices
from vlbench.errors import UserError

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")


class OutOfMemoryError(UserError):
    """Even a batch of one does not fit."""


class Batches:
    """Remembers, for each kind of input, the size that fits."""

    def __init__(self) -> None:
        self._fitting: dict[str, int] = {}

    def size(self, kind: str, wanted: int) -> int:
        return min(wanted, self._fitting.get(kind, wanted))

    def map(
        self, inputs: Iterable[T], run: Callable[[list[T]], Sequence[R]], kind: str, wanted: int
    ) -> Iterator[list[tuple[T, R]]]:
        """Each batch, paired with what `run` gives for it. `run` may raise `OutOfMemoryError`."""
        waiting = iter(inputs)
        batch: list[T] = []
        while True:
            size = self.size(kind, wanted)
            batch += islice(waiting, max(0, size - len(batch)))
            if not batch:
                return
            some = batch[:size]
            try:
                results = run(some)
            except OutOfMemoryError:
                if len(some) == 1:
                    raise
                results = None
            if results is None:  # Out here the traceback, and the tensors that it holds, are gone.
                self._fitting[kind] = len(some) // 2
                log.warning("Out of memory with a batch of %d; going on with %d.", len(some), len(some) // 2)
                devices.release_memory()
                continue
            del batch[:size]
            yield list(zip(some, results, strict=True))
