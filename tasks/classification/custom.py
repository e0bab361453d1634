"""A user's own labelled images: a folder for each class, a table, a webdataset folder, or Parquet."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.task import Json
from vlbench.tasks.classification import imagenet
from vlbench.tasks.classification.classes import Naming, number_classes, read_naming
from vlbench.tasks.classification.dataset import (
    DEFAULT_TEMPLATES,
    ClassificationDataset,
    LabelledImage,
    Prompts,
)
from vlbench.tasks.classification.folders import read_folders
from vlbench.tasks.classification.shards import read_shards
from vlbench.tasks.classification.templates import read_templates
from vlbench.tasks.zero_shot.own_files import OwnFiles, Row, flag
from vlbench.tasks.zero_shot.webdataset import TEMPLATES, WebDataset

_LABEL_HEADINGS = ("labels", "class", "class_name", "cls", "category", "target", "fine_label")
_ONE_LABEL = "A multi-label set cannot be scored by accuracy. Give each image one label."

Labelled = tuple[str, ImageRef, str]
"""The place for messages, the image, and its label as written."""
Read = tuple[list[LabelledImage], tuple[str, ...]]


class Custom(ClassificationDataset):
    """docs/classification.md describes the formats and the options.

    Example:
        Custom("pets", templates=["a photo of a {c}, a type of pet."], classes={"pug_2": "pug"})
    """

    def __init__(
        self,
        path: str | Path | None = None,
        name: str | None = None,
        templates: Any = None,
        classes: Any = None,
        balanced: bool = False,
        image_root: str | Path | None = None,
        split: str | None = None,
        upright: bool | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        columns: Mapping[str, str | None] | None = None,
    ) -> None:
        if not path:
            raise UserError(
                "dataset=custom needs your images. Add dataset.path=FOLDER, with a folder in it for each class, "
                "or dataset.path=labels.csv."
            )
        self._files = OwnFiles(
            "label", _LABEL_HEADINGS, path, image_root, split, upright, encoding, sheet, columns
        )
        self.name = self._given_name = self._files.name if name is None else str(name)
        self.balanced, self._templates, self._classes = flag("balanced", balanced), templates, classes
        self._own_templates: Any = DEFAULT_TEMPLATES
        self._no_images: list[str] = []

    def read(self) -> tuple[list[LabelledImage], Prompts]:
        files = self._files
        naming = read_naming(self._classes, self._given_name)
        chosen = None if self._templates is None else read_templates(self._templates, self._given_name)
        self._own_templates = "imagenet" if self._classes == "imagenet" else DEFAULT_TEMPLATES
        if not files.path.exists():
            raise UserError(f"{files.path} does not exist. Check dataset.path.")
        if files.path.is_dir() and (shards := WebDataset.at(files.path, files.split)):
            images, names = read_shards(shards, naming, bool(files.upright))
            if (shards.folder / TEMPLATES).is_file():
                self._own_templates = shards.folder / TEMPLATES
        elif parquet := files.parquet_files():
            images, names = self._from_parquet(parquet, naming)
        elif files.path.is_dir():
            images, names = self._from_folders(naming)
        else:
            rows = _one_label_each(files.table([files.path]))
            _refuse_relabelled(rows)
            _refuse_joined_labels(rows)
            images, names = self._numbered(rows, naming)
        return images, Prompts(names, chosen or read_templates(self._own_templates, self._given_name))

    def remedy(self) -> str:
        return "Mend or remove its link." if self._files.path.is_dir() else self._files.remedy()

    def counts(self) -> dict[str, int]:
        return {"not_images": len(self._no_images)} if self._no_images else {}

    def notes(self) -> list[str]:
        notes = self._files.notes()
        if self._no_images:
            notes.append(
                f"Files that are not named as images, and were left out: {len(self._no_images):,}. "
                f"The first is {self._no_images[0]}."
            )
        if joined := [name for name in self.prompts.classes if "_" in name]:
            notes.append(
                f"The prompts keep the underscores in names such as {joined[0]!r}. dataset.classes renames them."
            )
        return notes

    def describe(self) -> Json:
        return {"benchmark": "custom", **self._files.describe()}

    def _from_folders(self, naming: Naming) -> Read:
        files = self._files
        root = files.path / (files.split or "")
        found, self._no_images = read_folders(root)
        rows = [(path, ImageRef(path, upright=files.upright is not False), label) for path, label in found]
        ids = [path[len(str(root)) + 1 :].replace(os.sep, "/") for path, _ in found]
        return self._numbered(rows, naming, ids=ids)

    def _from_parquet(self, parquet: list[Path], naming: Naming) -> Read:
        rows = _one_label_each(self._files.table(parquet))
        declared, *others = map(self._files.parquet_class_names, parquet)
        if any(other != declared for other in others):
            raise UserError(
                f"The Parquet files in {self._files.path} name different classes. Give one of them."
            )
        # Public sets hold some images twice, with two labels, so here that does not make a multi-label set.
        if declared is None:
            _refuse_joined_labels(rows)
        return self._numbered(rows, naming, declared)

    def _numbered(
        self,
        rows: Sequence[Labelled],
        naming: Naming,
        declared: list[str] | None = None,
        ids: list[str] | None = None,
    ) -> Read:
        """`ids` are given for folders. A table's rows are counted."""
        labels = [(place, label) for place, _, label in rows]
        if all(map(imagenet.WNID.fullmatch, declared or (label for _, label in labels))):
            self._own_templates = "imagenet"
        indices, names = number_classes(labels, naming, declared, folders=ids is not None)
        keys = ids or map(str, range(len(rows)))
        images = zip(keys, rows, indices, strict=True)
        return [LabelledImage(key, (image,), index) for key, (_, image, _), index in images], names


def _one_label_each(rows: Sequence[Row]) -> list[Labelled]:
    for place, _, labels in rows:
        if len(labels) > 1:
            raise UserError(f"{place} has {len(labels)} labels. {_ONE_LABEL}")
    return [(place, image, label) for place, image, (label,) in rows]


def _refuse_relabelled(rows: Sequence[Labelled]) -> None:
    first: dict[ImageRef, str] = {}
    for place, image, label in rows:
        if first.setdefault(image, label) != label:
            raise UserError(
                f"{place}: {image.path} is {label!r} here, and {first[image]!r} above. {_ONE_LABEL}"
            )


def _refuse_joined_labels(rows: Sequence[Labelled]) -> None:
    places = {label: place for place, _, label in reversed(rows)}
    for label, place in places.items():
        # A comma or a space may be part of one name, as in "tench, Tinca tinca" and "cat fish".
        parts = [part.strip() for part in label.split(",")]
        listed = len(parts) > 1 and all(part in places for part in parts)
        if listed or re.search(r"\w\s*[;|]\s*\w|^[\[({].*,.*[\])}]$|^\d+([ ,]+\d+)+$", label):
            raise UserError(f"{place}: {label!r:.80} is a list of labels. {_ONE_LABEL}")
