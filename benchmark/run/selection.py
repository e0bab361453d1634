"""Which rows of a dataset a run scores."""

import os
import stat
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

from vlbench import notes
from vlbench.config.settings import Settings
from vlbench.engine.photos import PhotoDigests
from vlbench.errors import ImageError, UserError
from vlbench.identity import files_of
from vlbench.interfaces.dataset import Dataset, Item
from vlbench.storage.cache import key_of
from vlbench.storage.hashes import stamp_of


@dataclass(frozen=True)
class Selection:
    listed: int
    items: list[Item]
    missing: list[str]
    """An absent image of each row that was passed over."""
    notes: list[str]
    needs_images: bool
    paths: list[str]
    """The distinct files that the items' outcomes depend on."""

    def files(self, digests: PhotoDigests) -> "FileStates":
        stamps = dict(zip(self.paths, map(_stamp, self.paths), strict=True))
        found = zip(self.paths, digests.of(self.paths), strict=True)
        return FileStates(stamps, {path: digest for path, digest in found if isinstance(digest, bytes)})


@dataclass(frozen=True)
class FileStates:
    """The files of a selection at one moment, by path."""

    stamps: dict[str, str]
    """These also show a file that was changed and put back."""
    digests: dict[str, bytes]

    def key(self, item: Item, task: str) -> bytes:
        """An item's outcome is taken over from a stopped run only under the same key."""
        paths = files_of(item)
        return key_of(
            task,
            repr(item),
            *(self.stamps.get(p, "") for p in paths),
            *(self.digests.get(p, b"") for p in paths),
        )


def select(dataset: Dataset[Any], settings: Settings, needs_images: bool) -> Selection:
    """The first `max_items` rows whose images exist, in the file's order."""
    with notes.collected() as noted:
        listed = dataset.items()
    if not listed:
        raise UserError(f"The dataset {dataset.name} has no rows.")
    if len({item.id for item in listed}) < len(listed):
        repeated = Counter(item.id for item in listed).most_common(1)[0][0]
        raise UserError(
            f"The dataset {dataset.name} has several rows with the id {repeated!r}. Make ids unique."
        )
    stamp = cache(_stamp)
    taken, missing = [], []
    for index in dataset.priority(listed):
        absent = [image.path for image in listed[index].images if needs_images and not stamp(image.path)]
        if absent:
            missing.append(absent[0])
        else:
            taken.append(index)
        # Only a run that may skip rows looks past the limit for others.
        if len(taken) + (0 if settings.skip_missing else len(missing)) == settings.max_items:
            break
    if missing and not (settings.skip_missing and taken):
        advice = (
            "" if settings.skip_missing else " Or add on_missing=skip to leave such rows out and count them."
        )
        raise ImageError(
            f"{dataset.name}: the image is missing for {len(missing)} of {len(missing) + len(taken)} rows, "
            f"first {missing[0]}. {dataset.remedy()}{advice}"
        )
    items = [listed[index] for index in sorted(taken)]
    paths = {
        path: None for item in items for path in (files_of(item) if needs_images else item.other_files())
    }
    return Selection(len(listed), items, missing, [*noted, *dataset.notes()], needs_images, list(paths))


def _stamp(path: str) -> str:
    """Empty where there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path is slow to make)
    except (OSError, ValueError):
        return ""
    return stamp_of(status) if stat.S_ISREG(status.st_mode) else ""
