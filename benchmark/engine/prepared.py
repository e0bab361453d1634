"""Prepared images kept in memory, for the next checkpoint or training step that prepares them alike."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

_BYTES_PER_ENTRY = 300


class PreparedImages:
    """Images by the name of their preprocessing and by their content, within `budget` bytes.

    When it is full, room is taken only from other preprocessings. Runs go through their photos in one order,
    so dropping a preprocessing's own oldest image would always drop the one that is needed next.
    """

    def __init__(self, budget: float = 0) -> None:
        self.size = 0
        self._budget = budget
        self._kept: dict[str, dict[bytes, Any]] = {}
        self._lock = threading.Lock()

    def limit_to(self, budget: float) -> None:
        with self._lock:
            self._budget = budget
            self._make_room(0, None)

    def get(self, name: str, key: bytes) -> Any | None:
        return self._kept.get(name, {}).get(key)

    def put(self, name: str, key: bytes, image: Any) -> None:
        size = _size_of(image)
        with self._lock:
            if size <= self._budget and self.get(name, key) is None and self._make_room(size, name):
                self._kept.setdefault(name, {})[key] = image
                self.size += int(size)

    def _make_room(self, size: float, spared: str | None) -> bool:
        for name in [name for name in self._kept if name != spared]:
            images = self._kept[name]
            while images and self.size + size > self._budget:
                self.size -= int(_size_of(images.popitem()[1]))
            if not images:
                del self._kept[name]
        return self.size + size <= self._budget


def _size_of(image: Any) -> float:
    """Infinite for what is not arrays or tensors, which is therefore never kept."""
    if isinstance(image, Mapping):
        return sum(map(_size_of, image.values()))
    return float(getattr(image, "nbytes", "inf")) + _BYTES_PER_ENTRY
