"""The report's own copies of photos and sample images: each once, and the most wanted first."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from vlbench.data.images import open_image
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.task import Json

MOST_PICTURES = 800
_PHOTO_SIDE, _DRAWING_SIDE = 900, 1300
_REASONS = {
    "limit": "Photo left out to keep the report small. `vlbench report --photos N` stores more.",
    "gone": "The photo was not where the run had it when this report was built.",
    "unreadable": "The photo could not be read when this report was built.",
}


class Pictures:
    """Numbers the pictures that the cases refer to. Which are stored is decided once all are known."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers: dict[tuple[str, ...], int] = {}
        self._urgency: dict[int, tuple[int, int]] = {}
        self._drawings: set[int] = set()

    def number(self, paths: Sequence[str], drawing: bool = False) -> int:
        """Of the picture that is at one of `paths`: each run may have had it in another place."""
        number = self._numbers.setdefault(tuple(paths), len(self._numbers) + 1)
        if drawing:
            self._drawings.add(number)
        return number

    def want(self, numbers: Sequence[int], tier: int) -> None:
        """A lower tier comes first. Within one, the callers' lists take turns."""
        for turn, number in enumerate(dict.fromkeys(numbers)):
            self._urgency[number] = min((tier, turn), self._urgency.get(number, (tier, turn)))

    def store(self, most: int, room: float) -> Json:
        """Write up to `most` pictures in `room` bytes. Returns their addresses, and why the others are absent."""
        paths = {number: own for own, number in self._numbers.items()}
        kept: dict[int, str] = {}
        failed: dict[int, str] = {}
        addresses: dict[str, str] = {}
        for number in sorted(self._urgency, key=self._urgency.__getitem__):
            path = next(filter(os.path.isfile, paths[number]), None)
            if path is None:
                failed[number] = "gone"
            elif len(addresses) < most and room > 0:
                try:
                    with Path(path).open("rb") as file:
                        name = hashlib.file_digest(file, "sha256").hexdigest()[:20]
                    if name not in addresses:
                        room -= self._write(
                            path, name, _DRAWING_SIDE if number in self._drawings else _PHOTO_SIDE
                        )
                        addresses[name] = f"{self._folder.name}/{name}.jpg"
                    kept[number] = addresses[name]
                except (ImageError, PermissionError):
                    failed[number] = "unreadable"
        return {"kept": kept, "failed": failed, "reasons": _REASONS}

    def _write(self, path: str, name: str, side: int) -> int:
        image = open_image(ImageRef(path, upright=True))
        image.thumbnail((side, side))
        image.save(target := self._folder / f"{name}.jpg", quality=75, optimize=True)
        return target.stat().st_size
