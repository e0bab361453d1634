"""Writing the rows as a table that `dataset=custom` reads back unchanged."""

import csv
import json
import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from vlbench.errors import UserError
from vlbench.storage.files import replacing
from vlbench.tasks.negatives.tally import Row

_HEADER = ("image", "positive", "negative", "category")
_SPECIAL = ("=", "+", "-", "@", "[", "(", "{", "array(")
"""A spreadsheet would take a cell that starts so for a formula, or the table's reader for a list."""


def check_can_write(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an `out` that is one of the inputs, or holds anything but an earlier table of this kind."""
    if out.suffix.lower() != ".csv":
        raise UserError(f"The table is written as CSV, so {out} must end in .csv.")
    if not os.path.exists(out):  # noqa: PTH110 (Path's raises for too long a name)
        return
    try:
        if any(path.exists() and out.samefile(path) for path in inputs):
            raise UserError(
                f"{out} is an input of this command, and would be overwritten. Give another --out."
            )
        with out.open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline().strip()
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}. Give another --out.") from error
    if header and header != ",".join(_HEADER):
        raise UserError(
            f"{out} exists, and is not a table of this command. Remove it, or give another --out."
        )


def write_table(out: Path, rows: Iterable[Row], photos: Sequence[str]) -> None:
    """Write the rows. `photos` has the absolute path of each photo."""
    folder = out.parent.resolve()

    @cache
    def way_to(parent: Path) -> Path:
        """Links are resolved, since `..` leads out of a link's target. Unrelated places will not move together."""
        target = parent.resolve()
        return Path(os.path.relpath(target, folder)) if target.parts[:2] == folder.parts[:2] else target

    try:
        # Without the byte-order mark, Excel misreads UTF-8.
        with replacing(out) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(_HEADER)
            for row in rows:
                photo = Path(photos[row.photo])
                path = (way_to(photo.parent) / photo.name).as_posix()
                path = f"./{path}" if path.startswith((*_SPECIAL, "~", " ")) else path
                writer.writerow([path, _cell(row.positive), _cell(row.negative), row.category])
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}. Give another --out.") from error
    except UnicodeEncodeError as error:
        raise UserError(
            f"{error.object!r:.200} is not valid Unicode. Correct that name or caption."
        ) from error


def _cell(caption: str) -> str:
    """A list of one caption is plain text to a spreadsheet, and the caption itself to the reader."""
    needs_list = caption.startswith(_SPECIAL) or "\r" in caption
    return json.dumps([caption], ensure_ascii=False) if needs_list else caption
