"""Datasets and their items."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar


@dataclass(frozen=True, slots=True)
class ImageRef:
    """An image file and how to read it. All the fields but `path` are part of its cache key."""

    path: str
    box: tuple[int, int, int, int] | None = None
    """Crop to (left, top, right, bottom) first."""
    upright: bool = False
    """A user's own photo, turned by its EXIF tag. Public benchmarks are read as their authors read them."""


@dataclass(frozen=True, slots=True)
class StandIn(ImageRef):
    """An image that a control shows in place of a row's `own`."""

    own: ImageRef = field(kw_only=True, compare=False)


def own_image(image: ImageRef) -> ImageRef:
    """Return the image that the dataset lists, whether or not a control has replaced it."""
    return image.own if isinstance(image, StandIn) else image


@dataclass(frozen=True, slots=True)
class Item:
    """One row. Subclass it as a frozen dataclass whose `repr` shows all that its outcome depends on."""

    id: str
    """Unique in the dataset: the row's key, or its index in the file."""
    images: tuple[ImageRef, ...]
    """Checked for presence before the run. Items that share their first image stay on one shard."""

    def other_files(self) -> Iterable[str]:
        """Further files that the outcome depends on. An item whose files changed is not resumed."""
        return ()

    def content(self) -> Iterable[str]:
        """What makes this the same row in two results, wherever the data lies."""
        return (os.path.basename(image.path) for image in self.images)  # noqa: PTH119 (a Path is slow to make)


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where a part of a dataset comes from, for `vlbench fetch` and `vlbench list`."""

    path: Path
    """A file or folder that `items` cannot do without; with `photos`, a folder in which its images lie."""
    photos: bool = False
    url: str | None = None
    """The file's address. For photos, their folder's or a zip archive's. None if it is got by hand."""
    sha256: str | None = None
    git_blob_sha1: str | None = None
    gated: bool = False
    """The Hugging Face hub serves it only with the user's token."""
    steps: str = ""
    """What the user must do, if it is got by hand or gated."""
    terms: str = ""
    hub: str | None = None
    """A dataset on the Hugging Face hub. `path` is the folder that mirrors it."""
    revision: str | None = None
    """The hub dataset's commit; by default its latest."""
    files: tuple[str, ...] = ()
    """Patterns such as `test/*` for the hub dataset's files, in which `*` also matches `/`. By default all."""
    drive_id: str | None = None
    """The file or archive on Google Drive. `url` comes first."""
    archive: str | None = None
    """The name of the zip or tar file that `url` or `drive_id` gives. It is kept beside `path`."""
    member: str | None = None
    """How the file's path in `archive` ends. The hashes are then the archive's."""
    other_urls: tuple[str, ...] = ()
    """Further folders, tried in turn for a photo that the one at `url` lacks."""
    ignored: tuple[str, ...] = ()
    """Patterns for the hub dataset's files that are left out, though they match `files`."""

    @property
    def by_hand(self) -> bool:
        """Whether `vlbench fetch` knows no way to get it."""
        return not (self.url or self.hub or self.drive_id)


ItemT = TypeVar("ItemT", bound=Item)


def with_images(item: ItemT, images: tuple[ImageRef, ...]) -> ItemT:
    changed = copy(item)  # A user's subclass may have another constructor.
    object.__setattr__(changed, "images", images)
    return changed


def is_controlled(item: Item) -> bool:
    return any(isinstance(image, StandIn) for image in item.images)


def as_listed(item: ItemT) -> ItemT:
    """Return a row as its dataset lists it, without a control's images."""
    return with_images(item, tuple(map(own_image, item.images))) if is_controlled(item) else item


class _ClassName:
    """Unlike a property, it does not become the default of a dataclass's field of the same name."""

    def __get__(self, instance: object, owner: type) -> str:
        if instance is None:
            raise AttributeError("name")
        return owner.__name__


class Dataset(ABC, Generic[ItemT]):
    """A named list of items. The constructor reads nothing, and the module does not import torch."""

    kind: ClassVar[str]
    """The shape of its items. A task takes the datasets whose kind is its `data_kind`."""

    version: ClassVar[int | str]
    """Vouches for your code, as a task's `version` does. Without one, its cells are never finished or resumed."""

    name: str = _ClassName()  # type: ignore[assignment]
    """Names its results. Set it to anything; by default it is the class's name."""

    @abstractmethod
    def items(self) -> Sequence[ItemT]:
        """Every row in the file's order, whether or not its images are there. Bad data is a `UserError`."""

    def priority(self, items: Sequence[ItemT]) -> Iterable[int]:
        """The indices of all `items`, in the order in which `max_items` takes them."""
        return range(len(items))

    def remedy(self) -> str:
        """One sentence on how to get absent images."""
        return "Check the path."

    def sources(self) -> Sequence[Source]:
        """Where its files come from. It works with none of them present."""
        return ()

    def image_paths(self) -> Collection[str]:
        """The distinct images of `items`. Override it if there is a faster way: `vlbench list` calls it."""
        return dict.fromkeys(image.path for item in self.items() for image in item.images)

    def counts(self) -> dict[str, int]:
        """Rows of the file that `items` left out by the benchmark's own rule. Read after `items`."""
        return {}

    def notes(self) -> Sequence[str]:
        """What a reader of the result must know of this data, a sentence each. Read after `items`."""
        return ()

    def fingerprint(self) -> str:
        """Covers what changes an outcome but is in no item, such as class names. Read after `items`."""
        return ""

    def describe(self) -> dict[str, Any]:
        """Facts for the result's `run.dataset`, such as `benchmark`, `aspect` and `source`."""
        return {}
