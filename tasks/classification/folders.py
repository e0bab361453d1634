"""A folder for each class."""

import os
from pathlib import Path

from vlbench.errors import UserError
from vlbench.tasks.zero_shot.own_files import SPLITS

_IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".avif", ".jp2"),
)
_SYSTEM_FILES = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")


def read_folders(root: Path) -> tuple[list[tuple[str, str]], list[str]]:
    """(path, class folder's name) of each image at any depth, sorted; and the files that are no images."""
    entries = _entries(str(root))
    classes = [entry for entry in entries if entry.is_dir()]
    if classes and sum(entry.name.lower() in SPLITS for entry in classes) >= min(2, len(classes)):
        raise UserError(
            f"{root} holds splits ({', '.join(entry.name for entry in classes[:5])}), not classes. "
            "Choose one with dataset.split=NAME, or give its folder as dataset.path."
        )
    others = [entry.path for entry in entries if not entry.is_dir()]
    for loose in filter(_is_image, others):
        raise UserError(
            f"The image {loose} lies in no class's folder. Move it into one, or give a table of image and label."
        )
    images = []
    for folder in classes:
        files = _files_below(folder.path, {root.resolve()})
        if not any(map(_is_image, files)):
            raise UserError(
                f"The class {folder.name!r} is empty: {folder.path} has no images. Add some, or remove the folder."
            )
        images += [(file, folder.name) for file in files if _is_image(file)]
        others += [file for file in files if not _is_image(file)]
    return images, others


def _files_below(folder: str, above: set[Path]) -> list[str]:
    """Links are followed, since subsets are often made of them. A broken one is a missing image."""
    if (real := Path(folder).resolve()) in above:
        raise UserError(f"{folder} is a link to a folder that holds it. Remove the link.")
    return [
        file
        for entry in _entries(folder)
        for file in (_files_below(entry.path, above | {real}) if entry.is_dir() else [entry.path])
    ]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as found:
            shown = [each for each in found if each.name[0] != "." and each.name.lower() not in _SYSTEM_FILES]
    except OSError as error:
        raise UserError(
            f"Cannot read the folder {folder}: {error.strerror}. Check its permissions."
        ) from error
    return sorted(shown, key=lambda entry: entry.name)


def _is_image(path: str) -> bool:
    return path.lower().endswith(_IMAGE_SUFFIXES)
