"""A folder of tampered images, one of their masks, and perhaps one of real images."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from vlbench.errors import UserError
from vlbench.interfaces.detector import FULL_SYNTHETIC, REAL, TAMPERED
from vlbench.tasks.pixar.dataset import is_image

_CLASS_FOLDERS = {
    REAL: ("au", "authentic", "real"),
    FULL_SYNTHETIC: ("full_synthetic",),
    TAMPERED: ("tp", "tampered", "forged", "fake"),
}
_MASK_FOLDERS = ("gt", "masks", "mask", "groundtruth", "ground_truth")
_MASK_ENDING = re.compile(r"_(gt|mask)$", re.IGNORECASE)
_LAYOUT = "It needs Tp/ with the tampered images, Gt/ with their masks, and perhaps Au/ with real ones."


@dataclass
class Listing:
    photos: list[tuple[str, str, int, str | None]] = field(default_factory=list)
    """The id, path, label and mask of each."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_folder(root: Path) -> Listing:
    """Masks are paired with images by their names, and never by their order."""
    folders = sorted(path.name for path in root.iterdir() if path.is_dir() and not _is_hidden(path.name))
    if (root / "mapping.json").exists() or "soft_masks" in folders:
        raise UserError(f"{root} is in PIXAR's own layout. Use dataset=pixar, with dataset.root=.")
    classes = {label: _one_of(root, folders, names) for label, names in _CLASS_FOLDERS.items()}
    masks_in = _one_of(root, folders, _MASK_FOLDERS)
    files = {name: _files_in(root, name) for name in (*classes.values(), masks_in) if name}
    images = {name: [file for file in found if is_image(file.name)] for name, found in files.items()}
    tampered, masks = images.get(classes[TAMPERED], []), images.get(masks_in, [])
    if not tampered:
        raise UserError(
            f"{root} has no tampered images. {_LAYOUT} It has: {', '.join(folders[:8]) or 'no folder'}."
        )

    by_stem: dict[str, list[PurePosixPath]] = defaultdict(list)
    for mask in masks:
        for stem in _stems_of(mask):
            by_stem[stem].append(mask)
    mask_of = {image: _mask_for(image, by_stem.get(_stem(image), []), root) for image in tampered}
    if masks and not any(mask_of.values()):
        raise UserError(
            f"No mask in {root / masks_in} pairs with an image. The mask of {tampered[0]} is expected as "
            f"{_expected(tampered[0])}, and there are files such as {masks[0].name}."
        )
    # Some sets give each real image a black mask.
    real = {_stem(image) for label in (REAL, FULL_SYNTHETIC) for image in images.get(classes[label], [])}
    used = set(mask_of.values())
    unpaired = [mask for mask in masks if mask not in used and not real & _stems_of(mask)]

    listing = Listing()
    for label, folder in classes.items():
        for image in images.get(folder, []):
            own = mask_of.get(image)
            listing.photos.append((str(image), str(root / image), label, str(root / own) if own else None))
    listing.left_out = {
        "not_an_image": [str(file) for found in files.values() for file in found if not is_image(file.name)],
        "unpaired_masks": [
            f"{mask} (expected the image {classes[TAMPERED]}/{_MASK_ENDING.sub('', mask.stem)}.*)"
            for mask in unpaired
        ],
    }
    if bare := [image for image in tampered if mask_of[image] is None]:
        listing.notes.append(
            f"The mask of {bare[0]} was expected in {masks_in or 'Gt'}/ as {_expected(bare[0])}."
        )
    if unread := [name for name in folders if name not in files]:
        listing.notes.append(f"These folders are not read: {', '.join(unread)}. {_LAYOUT}")
    return listing


def _one_of(root: Path, folders: list[str], names: tuple[str, ...]) -> str:
    found = [folder for folder in folders if folder.lower() in names]
    if len(found) > 1:
        raise UserError(
            f"{root} has both {found[0]}/ and {found[1]}/. Keep one, or list the images in a table."
        )
    return found[0] if found else ""


def _files_in(root: Path, folder: str) -> list[PurePosixPath]:
    """At any depth, and from `root`."""

    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot list {error.filename}: {error.strerror}. Check it and its permissions.")

    files, seen = [], set()
    for parent, folders, names in os.walk(root / folder, onerror=refuse, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = [
            name for name in folders if not _is_hidden(name) and Path(parent, name).resolve() not in seen
        ]
        below = PurePosixPath(Path(parent).relative_to(root).as_posix())
        files += [below / name for name in names if not _is_hidden(name)]
    return sorted(files)


def _mask_for(image: PurePosixPath, masks: list[PurePosixPath], root: Path) -> PurePosixPath | None:
    """Where subfolders repeat a name, the mask is the one in the subfolder like the image's."""
    masks = [mask for mask in masks if mask.parts[1:-1] == image.parts[1:-1]] or masks
    if len(masks) > 1:
        raise UserError(f"{root / image} has two masks, {masks[0]} and {masks[1]}. Remove one.")
    return masks[0] if masks else None


def _stem(file: PurePosixPath) -> str:
    return unicodedata.normalize("NFC", file.stem)


def _stems_of(mask: PurePosixPath) -> set[str]:
    """Those that its image may have."""
    return {_stem(mask), _MASK_ENDING.sub("", _stem(mask))}


def _expected(image: PurePosixPath) -> str:
    return f"{image.stem}_gt.png, {image.stem}_mask.png or {image.stem}.png"


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")
