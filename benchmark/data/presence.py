"""Which of a dataset's files are on disk."""

import os
from collections.abc import Iterable
from functools import cache
from typing import Any

from vlbench.interfaces.dataset import Dataset, Source


def absent_sources(dataset: Dataset[Any]) -> list[Source]:
    """Those without which its rows cannot be read."""
    return [source for source in dataset.sources() if not source.photos and not is_present(source)]


def is_present(source: Source) -> bool:
    """A folder that was made in advance for a hub dataset does not count."""
    return source.path.exists() and not (
        source.hub and source.path.is_dir() and not any(source.path.iterdir())
    )


class Folders:
    """A view of the disk that lists each folder once. Asking per photo takes minutes on a network drive."""

    def __init__(self) -> None:
        self._files_in = cache(_files_in)

    def absent(self, paths: Iterable[str]) -> list[str]:
        absent = []
        for path in paths:
            folder, slash, name = path.replace(os.sep, "/").rpartition("/")
            if name not in self._files_in(folder + slash):
                absent.append(path)
        return absent


def _files_in(folder: str) -> frozenset[str]:
    try:
        with os.scandir(folder or ".") as entries:
            return frozenset(entry.name for entry in entries if entry.is_file())
    except (OSError, ValueError):
        return frozenset()
