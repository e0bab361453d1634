"""A forgery set as it comes: folders such as CASIA's, IMDLBenCo's JSON list, or a table."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from vlbench.data.tables import read_table
from vlbench.data.tables.paths import locate
from vlbench.errors import UserError
from vlbench.interfaces.detector import FULL_SYNTHETIC, REAL, TAMPERED
from vlbench.tasks.pixar.dataset import Forgeries, OwnPhoto, checked_flag
from vlbench.tasks.pixar.folders import read_folder

_COLUMNS = {
    "image": ("image_path", "img", "img_path", "file", "filename", "file_name", "path", "tp"),
    "mask": ("mask_path", "gt", "gt_path", "gt_mask", "ground_truth", "groundtruth"),
    "label": ("class", "target", "is_tampered", "tampered"),
}
_NO_MASK = ("", "negative", "none", "null", "nan", "-")
_LABELS = {
    **dict.fromkeys(("0", "real", "authentic", "au", "original", "pristine", "negative", "false"), REAL),
    **dict.fromkeys(
        ("1", "2", "tampered", "tp", "fake", "forged", "manipulated", "positive", "true"), TAMPERED
    ),
    **dict.fromkeys(("full_synthetic", "fully_synthetic", "synthetic"), FULL_SYNTHETIC),
}


class Custom(Forgeries):
    """`dataset=custom` for `task=pixar`.

    Args:
        path: A folder with `Tp/`, `Gt/` and perhaps `Au/`; a JSON list of `[image, mask or "Negative"]`;
            or a table of `image`, and `mask` or `label` or both.
        name: The result's name; by default the folder's or the file's.
        image_root: Where a file's relative paths start; by default its own folder.
        encoding: A table's, where it is not Unicode.
        sheet: A workbook's.
        columns: The heading of `image`, `mask` or `label`, where it is not one of the usual ones.
        inverted_masks: The true masks mark the edit in black.

    Example:
        vlbench.evaluate("noise", "pixar", Custom("CASIA1.0"))
    """

    mask_resolution = "native"

    def __init__(
        self,
        path: str | Path | None = None,
        name: str | None = None,
        image_root: str | Path | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        columns: dict[str, str | None] | None = None,
        inverted_masks: bool = False,
    ) -> None:
        if not isinstance(path, str | int | os.PathLike):
            raise UserError(
                "Set dataset.path to a folder with Tp/ and Gt/, or to a list of images and masks."
            )
        self.path = Path(os.path.normpath(Path(str(path)).expanduser().absolute()))
        self.name = str(name or (self.path.name if self.path.is_dir() else self.path.stem))
        self.image_root = None if image_root is None else Path(str(image_root)).expanduser().absolute()
        self.encoding, self.sheet = encoding, sheet
        self.headings = {key: str(value) for key, value in (columns or {}).items() if value is not None}
        if unknown := self.headings.keys() - _COLUMNS.keys():
            raise UserError(f"dataset.columns.{min(unknown)} is not known here. Set image, mask or label.")
        self.inverted_masks = checked_flag("dataset.inverted_masks", inverted_masks)
        self.left_out = {}
        self._notes: list[str] = []

    def items(self) -> Sequence[OwnPhoto]:
        if not self.path.exists():
            raise UserError(f"{self.path} does not exist. Check dataset.path.")
        if not self.path.is_dir():
            return self._from_table()
        listing = read_folder(self.path)
        self.left_out, self._notes = listing.left_out, listing.notes
        return [OwnPhoto.of(*photo, self.inverted_masks) for photo in listing.photos]

    def notes(self) -> Sequence[str]:
        return self._notes

    def remedy(self) -> str:
        return f"A relative path starts from {self.image_root or self.path.parent}; dataset.image_root= changes that."

    def _from_table(self) -> list[OwnPhoto]:
        rows = read_table(
            self.path,
            _COLUMNS,
            ("mask", "label"),
            headings=self.headings,
            encoding=self.encoding,
            sheet=self.sheet,
            unpack=_named_pair,
        )
        if not any(row["mask"] or row["label"] for _, row in rows):
            raise UserError(
                f"{self.path} gives no mask and no label. Add such a column, or name yours with "
                "dataset.columns.mask= or dataset.columns.label=."
            )
        labelled = any(row["label"] for _, row in rows)
        root = self._root_of([row["image"] for _, row in rows])
        first_two = next((place for place, row in rows if _word(row["label"]) == "2"), None)
        three_classes = first_two is not None
        self._notes = [
            "The labels are read as PIXAR's: 0 real, 1 fully synthetic, 2 tampered."
        ] * three_classes
        photos: dict[str, tuple[str, OwnPhoto]] = {}
        masked: Counter[int] = Counter()
        for place, row in rows:
            image = locate(root, row["image"])
            mask = None if row["mask"].lower() in _NO_MASK else locate(root, row["mask"])
            if labelled and not row["label"]:
                raise UserError(f"{place} has no label, though other rows have. Give it real or tampered.")
            label = _label(row, place, three_classes)
            if mask and three_classes and _word(row["label"]) == "1":
                raise UserError(
                    f"{place} has a mask and the label 1, which means fully synthetic, since {first_two} has "
                    "the label 2. Correct that row, or write the labels as real, tampered and full_synthetic."
                )
            if image in photos:
                raise UserError(f"{place}: {row['image']} is listed in {photos[image][0]} too. Remove one.")
            masked[label] += mask is not None
            mask = mask if label == TAMPERED else None
            photos[image] = place, OwnPhoto.of(row["image"], image, label, mask, self.inverted_masks)
        if masked.total() and not masked[TAMPERED] and any(p.label == TAMPERED for _, p in photos.values()):
            raise UserError(
                f"In {self.path} no image that is labelled tampered has a mask, though others have. "
                "The labels seem to be the other way round: 0 is real, and 1 is tampered."
            )
        return [photo for _, photo in photos.values()]

    def _root_of(self, images: Sequence[str]) -> Path:
        """IMDLBenCo's paths start from the working folder."""
        if self.image_root is not None:
            return self.image_root
        for root in (self.path.parent, Path.cwd()):
            if any(Path(locate(root, image)).is_file() for image in images):
                return root
        return self.path.parent


def _named_pair(entry: Any) -> Any:
    """IMDLBenCo's rows have no header."""
    if isinstance(entry, list) and len(entry) == 2 and isinstance(entry[0], str):
        return {"image": entry[0], "mask": entry[1] or "Negative"}
    return entry


def _word(cell: str) -> str:
    with suppress(ValueError):
        return f"{float(cell):.17g}"
    return cell.lower().replace(" ", "_")


def _label(row: dict[str, str], place: str, three_classes: bool) -> int:
    word = _word(row["label"])
    if not word:
        return REAL if row["mask"].lower() in _NO_MASK else TAMPERED
    if word not in _LABELS:
        raise UserError(
            f"{place}: the label {row['label']!r} is not real (0), tampered (1) or full_synthetic."
        )
    return FULL_SYNTHETIC if three_classes and word == "1" else _LABELS[word]
