"""Choosing the reader for a file."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from vlbench.data.documents import read_text
from vlbench.data.limits import check_file
from vlbench.data.tables.columns import Columns, Row
from vlbench.data.tables.delimited import read_delimited
from vlbench.data.tables.objects import read_objects
from vlbench.data.tables.workbooks import read_workbook
from vlbench.errors import UserError

_JSON = {".json", ".jsonl", ".ndjson"}
_UNSUPPORTED = {".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".gz", ".zip"}


def read_table(
    path: str | Path,
    columns: Mapping[str, Sequence[str]],
    optional: Collection[str] = (),
    *,
    headings: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    unpack: Callable[[Any], Any] = lambda entry: entry,
) -> list[Row]:
    """(place, {name: text}) for each row of a CSV, TSV, JSON, JSON Lines or xlsx file.

    `columns` gives each name's synonyms, and `headings` the one heading that the user chose for a name.
    Text is stripped. Every row has every name, and only an `optional` one may be empty.
    `place` names the file and the row, for messages. `unpack` turns a JSON entry of the caller's own
    format into an object.
    """
    path = Path(path)
    wanted = Columns(columns, optional, headings or {})
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED:
        raise UserError(
            f"{path}: {suffix} files are not read. Save it as CSV, TSV, JSON, JSON Lines or xlsx."
        )
    if _is_workbook(path):
        rows = read_workbook(path, wanted, sheet)
    elif not (text := read_text(path, encoding)).strip():
        raise UserError(f"{path} is empty. It needs the columns {', '.join(wanted.required)}.")
    elif suffix in _JSON or (suffix not in (".csv", ".tsv") and text.lstrip()[0] in "[{"):
        rows = read_objects(text, path, wanted, unpack)
    else:
        rows = read_delimited(text, path, wanted)
    if not rows:
        raise UserError(f"{path} has no rows of data. Add some, or check that it is the right file.")
    return rows


def _is_workbook(path: Path) -> bool:
    """By content, since exports are often misnamed. `read_text` explains a file that cannot be opened."""
    with suppress(OSError, ValueError):
        check_file(path)
        with path.open("rb") as file:
            # A zip archive, or the container of old and of password-protected workbooks.
            return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    return False
