"""A detector that replays what another one saved: predictions.jsonl, and masks beside it."""

import os
import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL.Image import Image

from vlbench.data.documents import parse_json, read_text
from vlbench.data.images import open_raw
from vlbench.data.limits import check_file
from vlbench.digests import Digests
from vlbench.errors import UserError
from vlbench.interfaces.detector import LABELS, Detector, Edit, label_index, object_probabilities
from vlbench.store import key_of
from vlbench.weights import first_line

_FIELDS = {"image", "label", "mask", "objects", "text"}


@dataclass(frozen=True, slots=True)
class _Line:
    number: int
    label: int
    mask: str | None
    objects: Sequence[float] | None
    text: str | None
    other_fields: tuple[str, ...]


class Predictions(Detector):
    """A line is for the image of its name, or of its folder and name where it says `tampered/NAME`."""

    default_batch_size = 8
    uses_device = False

    def __init__(self, path: str | Path) -> None:
        given = Path(str(path)).expanduser()
        self.file = given if given.suffix == ".jsonl" and not given.is_dir() else given / "predictions.jsonl"

    @cached_property
    def fingerprint(self) -> str:
        masks = {line.mask: line.number for line in self._lines.values() if line.mask}
        paths = [str(self.file), *masks]
        digests = []
        for path, digest in zip(paths, Digests(self.runtime.cache_dir).of(paths), strict=True):
            if isinstance(digest, OSError):
                raise UserError(f"Cannot read {path}: {digest.strerror}. Check its permissions.")
            digests.append(digest)
        return key_of(*digests).hex()

    def describe(self) -> dict[str, Any]:
        ignored = sorted({name for line in self._lines.values() for name in line.other_fields})
        return {"ignored_fields": ignored} if ignored else {}

    def unmatched(self, paths: Sequence[str]) -> list[str]:
        used: dict[str, str] = {}
        for path in paths:
            keys = self._keys_for(path)
            if len(keys) > 1:
                first, second = sorted(self._lines[key].number for key in keys)
                raise UserError(f"{self.file}: lines {first} and {second} are both for {path}. Remove one.")
            for key in keys:
                if used.setdefault(key, path) != path:
                    raise UserError(
                        f"{self.file}, line {self._lines[key].number}: {key} could be {_key(used[key])} "
                        f"or {_key(path)}. Write the one that you mean, with its folder."
                    )
        if paths and not used:
            raise UserError(
                f"{self.file} has no line for any image of this dataset: it names {next(iter(self._lines))}, "
                f"and the dataset has files such as {_key(paths[-1])}. Check model.path and dataset.root."
            )
        return [key for key in self._lines if key not in used]

    def prepare_image(self, image: Image) -> _Line | None:
        if "source" not in image.info:
            raise UserError("Saved predictions can only be looked up for the images of a dataset.")
        return next((self._lines[key] for key in self._keys_for(image.info["source"].path)), None)

    def classify(self, images: list[Image]) -> list[int | None]:
        return [line and line.label for line in self._lines_of(images)]

    def localise(self, images: list[Image]) -> list[Edit]:
        return [
            Edit(self._read_mask(line), line.objects, line.text) if line else Edit()
            for line in self._lines_of(images)
        ]

    def _lines_of(self, images: list[Any]) -> list[Any]:
        return [self.prepare_image(image) if isinstance(image, Image) else image for image in images]

    def _keys_for(self, path: str) -> list[str]:
        key = _key(path)
        return [each for each in {key, key.rpartition("/")[2]} if each in self._lines]

    @cached_property
    def _lines(self) -> dict[str, _Line]:
        lines: dict[str, _Line] = {}
        # Line by line: parsed all at once, the objects' scores would be most of a run's memory.
        for number, text in enumerate(read_text(self.file).split("\n"), 1):
            if not text.strip():
                continue
            record = parse_json(text, self.file, number)
            try:
                line = self._parse(number, record)
            except ValueError as error:
                raise UserError(f"{self.file}, line {number}: {error}. Correct it there.") from error
            key = _key(record["image"])
            if lines.setdefault(key, line) is not line:
                raise UserError(
                    f"{self.file}: lines {lines[key].number} and {number} are both for {key}. Remove one, or "
                    "tell two images of one name apart by their folder, as in real/NAME and tampered/NAME."
                )
        if not lines:
            raise UserError(f"{self.file} is empty. Write a line for each image.")
        return lines

    def _parse(self, number: int, record: Any) -> _Line:
        if not isinstance(record, dict) or not isinstance(record.get("image"), str) or "label" not in record:
            raise ValueError('a line needs "image" and "label", as in {"image": "a.png", "label": "real"}')
        for field in ("mask", "text"):
            if not isinstance(record.get(field), str | None):
                raise ValueError(f'"{field}" is not text')
        objects = record.get("objects")
        return _Line(
            number,
            label_index(record["label"]),
            self._mask_path(record["mask"]) if record.get("mask") else None,
            None if objects is None else array("d", object_probabilities(objects)),
            record.get("text"),
            tuple(record.keys() - _FIELDS),
        )

    def _mask_path(self, name: str) -> str:
        folder = Path(os.path.normpath(self.file.parent.absolute()))
        path = Path(os.path.normpath(folder / name.replace("\\", "/")))
        if not path.is_relative_to(folder):
            raise ValueError(f"the mask {name} is not below {folder}")
        try:
            check_file(path)
        except OSError as error:
            raise ValueError(f"the mask {path} cannot be read ({error.strerror})") from error
        return str(path)

    def _read_mask(self, line: _Line) -> Any:
        if line.mask is None:
            return None
        place = f"{self.file}, line {line.number}"
        try:
            if line.mask.lower().endswith(".npy"):
                # Mapping refuses pickles, and a header that claims more than the file holds.
                return np.array(np.lib.format.open_memmap(line.mask, mode="r"))
            return open_raw(line.mask)
        except UserError as error:  # As an ImageError, it would let on_missing=skip drop the image.
            raise UserError(f"{place}: {error}") from error
        except (OSError, ValueError) as error:
            raise UserError(
                f"{place}: cannot read {line.mask}: {first_line(error)} Save it again."
            ) from error


def _key(path: str) -> str:
    """A file's name, behind its folder if that is a class's. macOS spells accents in another way."""
    file = PurePosixPath(unicodedata.normalize("NFC", path.replace("\\", "/")))
    return f"{file.parent.name}/{file.name}" if file.parent.name in LABELS else file.name
