"""Which rows of a dataset a run scores."""

import stat
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vlbench.digests import stamp_of
from vlbench.errors import ImageError, UserError
from vlbench.interfaces.dataset import Dataset, Item
from vlbench.settings import Settings
from vlbench.store import key_of


@dataclass(frozen=True)
class Selection:
    listed: int
    items: list[Item]
    keys: list[bytes]
    """For each item, a hash of it and of the state of its files."""
    missing: list[str]
    """An absent image of each row that was passed over."""


def select(dataset: Dataset[Any], settings: Settings, needs_images: bool) -> Selection:
    """The first `max_items` rows whose images exist, in the file's order."""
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
    keys = [
        key_of(repr(item), *(stamp(path) for path in (*(i.path for i in item.images), *item.other_files())))
        for item in items
    ]
    return Selection(len(listed), items, keys, missing)


def _stamp(path: str) -> str:
    """Empty where there is no such file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return ""
    return stamp_of(status) if stat.S_ISREG(status.st_mode) else ""
