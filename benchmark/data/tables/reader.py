"""Choosing the reader for a file."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from vlbench.data.documents import read_text
from vlbench.data.tables.columns import Columns, Entry, Row, Wanted
from vlbench.data.tables.delimited import read_delimited
from vlbench.data.tables.frames import IN_MEMORY, read_frame, read_parquet
from vlbench.data.tables.objects import read_objects
from vlbench.data.tables.workbooks import read_workbook
from vlbench.errors import UserError

# A zip archive, or the container of old and of password-protected workbooks.
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = {".json", ".jsonl", ".ndjson"}
_UNSUPPORTED = {".xls", ".xlsb", ".ods", ".numbers", ".gz", ".zip"}


def read_table(
    path: str | Path | Any,
    columns: Mapping[str, Sequence[str]],
    optional: Collection[str] = (),
    *,
    headings: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    unpack: Callable[[Any], Any] = lambda entry: entry,
) -> list[Row]:
    """(place, {name: text}) for each row of a CSV, TSV, JSON, JSON Lines, xlsx or Parquet file.

    `path` may also be a DataFrame or a list of dicts. An embedded image is given as the path of a file.
    `columns` gives each name's synonyms, and `headings` the one heading that the user chose for a name.
    Text is stripped. Every row has every name, and only an `optional` one may be empty.
    `place` names the file and the row, for messages. `unpack` turns a JSON entry of the caller's own
    format into an object.

        read_table("pairs.csv", {"image": ["file"], "caption": []})  # [("pairs.csv, line 2", {"image": ...})]
    """
    wanted = Columns(columns, optional, headings or {})
    entries = read_entries(path, wanted, encoding=encoding, sheet=sheet, unpack=unpack)
    return [wanted.pick(entry) for entry in entries]


def read_entries(
    source: str | Path | Any,
    wanted: Wanted,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    unpack: Callable[[Any], Any] = lambda entry: entry,
) -> list[Entry]:
    """The rows of `source` as cells, for a dataset whose columns vary or hold lists. See `read_table`."""
    if isinstance(source, str | PathLike):
        name, entries = str(source), _read_file(Path(source), wanted, encoding, sheet, unpack)
    else:
        name, entries = IN_MEMORY, read_frame(source, wanted)
    if not entries:
        raise UserError(f"{name} has no rows of data. Add some, or check that it is the right file.")
    return entries


def _read_file(
    path: Path, wanted: Wanted, encoding: str | None, sheet: str | None, unpack: Callable[[Any], Any]
) -> list[Entry]:
    suffix, start = path.suffix.lower(), _first_bytes(path)
    if suffix in _UNSUPPORTED:
        raise UserError(
            f"{path}: {suffix} files are not read. Save it as CSV, TSV, JSON, JSON Lines, xlsx or Parquet."
        )
    if start in _WORKBOOK_STARTS:
        return read_workbook(path, wanted, sheet)
    if start == b"PAR1":
        return read_parquet(path, wanted)
    if not (text := read_text(path, encoding)).strip():
        raise UserError(f"{path} is empty. It needs the columns {', '.join(wanted.required)}.")
    if suffix in _JSON or (suffix not in (".csv", ".tsv") and text.lstrip()[0] in "[{"):
        return read_objects(text, path, wanted, unpack)
    return read_delimited(text, path, wanted)


def _first_bytes(path: Path) -> bytes:
    """The form is told by content, since exports are often misnamed. `read_text` explains an absent file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4)
    return b""
