"""Pairing the names under which a detector saved its answers with a dataset's files."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import PurePosixPath
from typing import Generic, TypeVar

from vlbench.interfaces.detector import LABELS

Parts = tuple[str, ...]
K = TypeVar("K", bound=Hashable)

_CLASS_FOLDERS = {**dict(zip(LABELS, LABELS, strict=True)), "au": "real", "tp": "tampered"}


def parts_of(path: str) -> Parts:
    """Windows has backslashes, and macOS spells accents in another way."""
    return PurePosixPath(unicodedata.normalize("NFC", path.replace("\\", "/"))).parts or ("",)


def shown(parts: Parts) -> str:
    return "/".join(parts[-2:])


class Names(Generic[K]):
    """Names are compared from their ends, since answers are often saved on another machine."""

    def __init__(self, names: Iterable[tuple[Parts, K]]) -> None:
        self._by_ending: dict[Parts, list[tuple[Parts, K]]] = defaultdict(list)
        self._whole: dict[Parts, set[K]] = defaultdict(set)
        for parts, key in names:
            self._whole[parts].add(key)
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append((parts, key))

    def keys_for(self, path: Parts) -> set[K]:
        """Of the names that share the longest ending with `path`, and of those that it ends in."""
        found: set[K] = set()
        for start in range(len(path)):
            if found:
                found |= self._whole.get(path[start:], set())
            else:
                named = self._by_ending.get(path[start:], [])
                found = {key for parts, key in named if not _in_other_classes(parts, path)}
        return found


def _in_other_classes(one: Parts, other: Parts) -> bool:
    """`real/a.png` is never `tampered/a.png`."""
    classes = {_CLASS_FOLDERS.get(parts[-2].lower()) if len(parts) > 1 else None for parts in (one, other)}
    return len(classes - {None}) == 2
