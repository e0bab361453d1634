"""Classification sets in CLIP_benchmark's layout: a user's own, and the named ones on the hub."""

from pathlib import Path
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.dataset import ImageRef, Source
from vlbench.interfaces.task import Json
from vlbench.tasks.classification.classes import Naming, number_classes, read_naming
from vlbench.tasks.classification.dataset import ClassificationDataset, LabelledImage, Prompts
from vlbench.tasks.classification.templates import read_templates
from vlbench.tasks.zero_shot.public import HubFiles, fetch_remedy, size_notes
from vlbench.tasks.zero_shot.webdataset import CLASS_NAMES, TEMPLATES, WebDataset


def read_shards(
    shards: WebDataset, naming: Naming, upright: bool = False
) -> tuple[list[LabelledImage], tuple[str, ...]]:
    """The images, and the names of their classes."""
    samples = list(shards.samples("classification"))
    file = shards.folder / CLASS_NAMES
    declared = read_naming(file, "") if file.is_file() else None
    assert not isinstance(declared, dict)
    for place, _, _, label in samples:
        if len(label.split()) > 1 and all(word.isdecimal() for word in label.replace(",", " ").split()):
            raise UserError(f"{place} has several labels. A multi-label set cannot be scored by accuracy.")
    indices, names = number_classes([(place, label) for place, _, _, label in samples], naming, declared)
    images = [
        LabelledImage(key, (ImageRef(path, upright=upright),), index)
        for (_, key, path, _), index in zip(samples, indices, strict=True)
    ]
    return images, names


class HubClassification(ClassificationDataset):
    """`images` is the size of the published test set. `templates` and `classes` replace the dataset's own."""

    def __init__(
        self,
        name: str,
        data_root: str | Path,
        hub: str,
        revision: str | None = None,
        images: int | None = None,
        balanced: bool = False,
        templates: Any = None,
        classes: Any = None,
    ) -> None:
        self.name, self.balanced = name, balanced
        self._remedy = fetch_remedy(name, data_root)
        self._files = HubFiles(data_root, hub, revision)
        self._published_size, self._templates, self._classes = images, templates, classes
        self._notes: list[str] = []

    def read(self) -> tuple[list[LabelledImage], Prompts]:
        folder = self._files.folder
        for needed in (folder / CLASS_NAMES, folder / "test"):
            if not needed.exists():
                raise UserError(f"{self.name} needs {needed}, which does not exist. {self.remedy()}")
        templates = read_templates(
            folder / TEMPLATES if self._templates is None else self._templates, self.name
        )
        images, names = read_shards(self._files.shards, read_naming(self._classes, self.name))
        self._notes = size_notes(self.name, "images", len(images), self._published_size)
        if not self._has_own_prompts:
            self._notes.append(
                f"The prompts are not {self.name}'s own, so published figures are of another protocol."
            )
        return images, Prompts(names, templates)

    def sources(self) -> list[Source]:
        return [self._files.source()]

    def remedy(self) -> str:
        return self._remedy

    def notes(self) -> list[str]:
        return self._notes

    def describe(self) -> Json:
        return {"split": "test", "own_prompts": self._has_own_prompts, **self._files.describe()}

    @property
    def _has_own_prompts(self) -> bool:
        return self._templates is None and self._classes is None
