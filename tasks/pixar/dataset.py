"""The images of a forgery set, and a folder in the layout of the PIXAR release."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from vlbench.errors import UserError, unknown_name
from vlbench.interfaces.dataset import Dataset, ImageRef, Item, Source
from vlbench.interfaces.detector import FULL_SYNTHETIC, LABELS, REAL, TAMPERED
from vlbench.tasks.pixar.mapping import Origin, authors_tenth, read_mapping
from vlbench.tasks.pixar.sampling import stratified

_SUBSET = "pixar_0.05"
_IMAGE_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".webp",
    ".bmp",
    ".tif",
    ".tiff",
    ".heic",
    ".heif",
    ".avif",
    ".gif",
    ".ppm",
    ".pgm",
)
_STEPS = (
    "1. Download test_full_0.05.tar.gz from the Google Drive folder that "
    "https://github.com/VILA-Lab/PIXAR links to.\n"
    "2. Unpack it, and pass the folder that holds mapping.json and validation/ as dataset.root=DIR."
)


@dataclass(frozen=True, slots=True)
class Photo(Item):
    """Its id is its class's folder and its file name. Only a tampered one has the optional fields."""

    label: int
    source: str
    """The name of the real photo that it was made from, or else its own."""
    generator: str | None = None
    operation: str | None = None
    mask: str | None = None
    """The soft mask, or else the object mask."""
    metadata: str | None = None
    inverted: bool = False
    """Its mask marks the edit in black."""

    @property
    def path(self) -> str:
        return self.images[0].path

    def other_files(self) -> Iterable[str]:
        return (path for path in (self.mask, self.metadata) if path)


@dataclass(frozen=True, slots=True)
class OwnPhoto(Photo):
    """Of a user's set, whose labels and masks may change between runs."""

    @classmethod
    def of(cls, id: str, path: str, label: int, mask: str | None, inverted: bool) -> "OwnPhoto":
        return cls(id, (ImageRef(path),), label, source=id, mask=mask, inverted=inverted)

    def content(self) -> Iterable[str]:
        return (Path(self.path).name, LABELS[self.label], Path(self.mask or "").name)


class Forgeries(Dataset[Photo]):
    kind = "pixar"
    mask_resolution: ClassVar[str] = "paper"
    """What `task.mask_resolution=auto` stands for."""
    left_out: dict[str, list[str]]
    """The files that `items` could not list, by the reason."""

    def priority(self, items: Sequence[Photo]) -> list[int]:
        return stratified(
            [(str(item.label), item.generator or "", item.operation or "", item.id) for item in items]
        )

    def counts(self) -> dict[str, int]:
        return {reason: len(names) for reason, names in self.left_out.items() if names}


class PixarDataset(Forgeries):
    """The images in the folders are the set, as they are for the authors."""

    def __init__(
        self,
        root: str | Path,
        split: str = "test",
        subset: str | None = None,
        name: str = "pixar",
        inverted_masks: bool = False,
    ) -> None:
        if subset not in (None, _SUBSET):
            raise unknown_name("dataset.subset", str(subset), [_SUBSET])
        self.root = Path(str(root)).expanduser()
        self.split = str(split)
        self.subset = subset
        self.name = name
        self.inverted_masks = checked_flag("dataset.inverted_masks", inverted_masks)
        self.left_out = {}

    def items(self) -> list[Photo]:
        folder = self._split_folder()
        names = [_names_in(folder / label) for label in LABELS]
        others = [
            f"{LABELS[label]}/{name}" for label in range(3) for name in names[label] if not is_image(name)
        ]
        self.left_out = {"not_an_image": others}
        real, synthetic, tampered = ({name for name in found if is_image(name)} for found in names)
        if not (real or synthetic or tampered):
            raise UserError(f"{folder} has no images in real/, full_synthetic/ or tampered/. {self.remedy()}")

        mapping_path = self.root / "mapping.json"
        mapping = read_mapping(mapping_path) if self.subset or mapping_path.exists() else {}
        if self.subset:
            unplaced = tampered - mapping.keys()
            self.left_out["not_selectable"] = [f"tampered/{name}" for name in sorted(unplaced)]
            mapping = authors_tenth(mapping, mapping_path)
            tampered &= mapping.keys()
            real &= {origin.real for origin in mapping.values()}
            synthetic = set()
        self.left_out["mapped_but_absent"] = self._absent(mapping, folder, real, tampered)
        return [
            *(_untouched(folder, REAL, name) for name in sorted(real)),
            *(_untouched(folder, FULL_SYNTHETIC, name) for name in sorted(synthetic)),
            *_tampered(folder, sorted(tampered), mapping, self.inverted_masks),
        ]

    def sources(self) -> list[Source]:
        return [
            Source(path=self.root, steps=_STEPS, terms="The photos are COCO's, and keep their own licences.")
        ]

    def remedy(self) -> str:
        return "Check dataset.root; `vlbench fetch pixar` says how to get the data."

    def describe(self) -> dict[str, Any]:
        return {"benchmark": "pixar", "split": self.split, "subset": self.subset}

    def _split_folder(self) -> Path:
        for name in ("test", "validation") if self.split == "test" else (self.split,):
            if (self.root / name).is_dir():
                return self.root / name
        if not self.root.is_dir():
            raise UserError(f"There is no folder {self.root}. {self.remedy()}")
        for pattern in ("tampered", "*/tampered", "*/*/tampered"):
            for found in sorted(self.root.absolute().glob(pattern)):
                raise UserError(
                    f"{self.root} has no {self.split}/ folder. "
                    f"Try dataset.root={found.parents[1]} dataset.split={found.parent.name}"
                )
        if any(path.name.lower() == "tp" for path in self.root.iterdir()):
            raise UserError(
                f"{self.root} is not in PIXAR's layout. Try dataset=custom dataset.path={self.root}"
            )
        raise UserError(f"{self.root} has no {self.split}/ folder. {self.remedy()}")

    def _absent(
        self, mapping: dict[str, Origin], folder: Path, real: set[str], tampered: set[str]
    ) -> list[str]:
        """What the mapping puts in this split, but is not there: the mark of an unfinished download."""
        here = {None, folder.name, folder.resolve().name}
        wanted = {name for name, origin in mapping.items() if origin.split in here} - tampered
        for other in self.root.glob("*/tampered") if wanted else ():
            wanted -= _names_in(other)
        originals = {mapping[name].real for name in tampered & mapping.keys()}
        return [
            *(f"real/{name}" for name in sorted(name for name in originals - real if name)),
            *(f"tampered/{name}" for name in sorted(wanted)),
        ]


def checked_flag(option: str, value: object) -> bool:
    """A suite gives its options as text."""
    if str(value).lower() not in ("true", "false"):
        raise UserError(f"{option} is {value!r}. Give true or false.")
    return str(value).lower() == "true"


def _names_in(folder: Path) -> set[str]:
    try:
        return {name for name in os.listdir(folder) if not name.startswith(".")}  # noqa: PTH208
    except FileNotFoundError:
        return set()
    except OSError as error:
        raise UserError(f"Cannot list {folder}: {error.strerror}. Check it and its permissions.") from error


def is_image(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def _untouched(folder: Path, label: int, name: str) -> Photo:
    path = f"{LABELS[label]}/{name}"
    return Photo(path, (ImageRef(str(folder / path)),), label, source=name)


def _tampered(folder: Path, names: list[str], mapping: dict[str, Origin], inverted: bool) -> Iterable[Photo]:
    present = {part: _names_in(folder / part) for part in ("soft_masks", "masks", "metadata")}

    def find(name: str, *parts: str) -> str | None:
        return next((str(folder / part / name) for part in parts if name in present[part]), None)

    for name in names:
        stem, origin = Path(name).stem, mapping.get(name, Origin())
        yield Photo(
            id=f"tampered/{name}",
            images=(ImageRef(str(folder / "tampered" / name)),),
            label=TAMPERED,
            source=origin.real or name,
            generator=origin.generator,
            operation=origin.operation,
            mask=find(f"{stem}_mask.png", "soft_masks", "masks"),
            metadata=find(f"{stem}_cls.json", "metadata"),
            inverted=inverted,
        )
