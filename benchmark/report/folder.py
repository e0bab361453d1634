"""The report's folder: written aside, then put in the place of the last one."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vlbench.errors import UserError
from vlbench.report.gallery import Pictures

INDEX = "index.html"
_FOLDERS = ("charts", "data", "pictures", "tables")
_SIGNATURE = b'<meta name="generator" content="vlbench">'


class Draft:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.pictures = Pictures(root / "pictures")
        for name in _FOLDERS:
            (root / name).mkdir(exist_ok=True)
        self._names: set[str] = set()

    def unique_name(self, title: str) -> str:
        """Safe as a file's name on any system, in an address, and as an anchor."""
        stem = "-".join(re.findall(r"[a-z0-9_]+", title.lower()))[:80] or "table"
        name, number = stem, 1
        while name in self._names:
            number += 1
            name = f"{stem}-{number}"
        self._names.add(name)
        return name

    def write_data(self, title: str, value: Any) -> str:
        """Return the address of a script that holds `value`. A page opened from disk may not fetch JSON."""
        address = f"data/{self.unique_name(title)}.js"
        text = json.dumps(value, separators=(",", ":"))
        (self.root / address).write_text(f"received({json.dumps(address)},{text});\n", encoding="ascii")
        return address


@contextmanager
def drafting(folder: Path) -> Iterator[Draft]:
    """If the block succeeds, its draft replaces the report in `folder`. Other files there are left alone."""
    try:
        _refuse_to_replace_other_work(folder)
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as scratch:
            draft = Draft(Path(scratch))
            yield draft
            # The page goes first, since it is what marks the folders as a report's.
            (draft.root / INDEX).replace(folder / INDEX)
            for name in _FOLDERS:
                if (folder / name).exists():
                    shutil.rmtree(folder / name)
                (draft.root / name).rename(folder / name)
    except OSError as error:
        raise UserError(
            f"Cannot write the report to {folder}: {error.strerror or error}. Check its permissions and space."
        ) from error


def _refuse_to_replace_other_work(folder: Path) -> None:
    index = folder / INDEX
    if index.is_file():
        with index.open("rb") as file:
            if _SIGNATURE in file.read(1024):
                return
    for name in (INDEX, *_FOLDERS):
        if (folder / name).exists():
            raise UserError(
                f"{folder / name} is in the way, and may not be from vlbench. Move or remove {folder}."
            )
