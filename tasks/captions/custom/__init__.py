"""A user's own table of images and captions."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from vlbench.data.tables import ColumnError, SheetError, read_entries
from vlbench.data.tables.columns import Entry
from vlbench.data.tables.frames import IN_MEMORY
from vlbench.errors import UserError, unknown_name
from vlbench.tasks.captions.custom.boxes import FORMATS
from vlbench.tasks.captions.custom.building import RowBuilder
from vlbench.tasks.captions.custom.columns import COLUMNS, CaptionColumns
from vlbench.tasks.captions.rows import CaptionDataset, CaptionRow


class Custom(CaptionDataset):
    """The rows of a table. docs/own-data.md describes its columns.

    Args:
        path: A file; a pattern for the parts of one Parquet table; a DataFrame; or a list of dicts.
        name: The result's name. By default the file's, or `custom`.
        image_root: Where relative image paths start. By default the file's folder, or the working one.
        encoding: Of a text file that is neither Unicode nor Windows-1252.
        sheet: The sheet of a workbook.
        columns: A column's heading, or a list of headings, where it is not a usual one.
        box_format: `xywh` or `xyxy`, where the crop box's headings do not say.
        first_index: The answer that names the first option, 0 or 1, where the table does not show it.

    Example:
        Custom([{"image": "cup.jpg", "positive": "a red cup", "negative": ["a blue cup", "a red hat"]}])
    """

    def __init__(
        self,
        path: str | Path | Any = None,
        name: str | None = None,
        image_root: str | Path | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        columns: Mapping[str, str | Sequence[str] | None] | None = None,
        box_format: str | None = None,
        first_index: int | None = None,
    ) -> None:
        if path is None or (isinstance(path, str) and not path):
            raise UserError("dataset=custom needs your file. Add dataset.path=pairs.csv.")
        # The command line turns a value such as 2024 into a number.
        if isinstance(path, str | PathLike | int | float):
            self._table: Any = Path(str(path)).expanduser().absolute()
            stem, folder = re.sub(r"[-_]*\*.*", "", self._table.stem), self._table.parent
        else:
            self._table, stem, folder = path, "", Path.cwd()
        self.name = (stem or "custom") if name is None else str(name)
        self._root = folder if image_root is None else Path(str(image_root)).expanduser().absolute()
        self._encoding = None if encoding is None else str(encoding)
        self._sheet = None if sheet is None else str(sheet)
        self._headings = _chosen_headings(columns)
        if box_format is not None and box_format not in FORMATS:
            raise unknown_name("dataset.box_format", str(box_format), FORMATS)
        if first_index is not None and str(first_index) not in ("0", "1"):
            raise UserError(f"dataset.first_index must be 0 or 1, not {first_index!r}.")
        self._box_format, self._first_index = box_format, None if first_index is None else int(first_index)
        self._notes: list[str] = []

    def items(self) -> list[CaptionRow]:
        builder = RowBuilder(self._root, self._box_format, self._first_index)
        named = self._headings.keys() & {"positive", "negative", "options"}
        rows = builder.rows(self._read(), named, str(self._table) if self._is_file else IN_MEMORY)
        if self._box_format and not any(row.images[0].box for row in rows):
            raise UserError(
                "dataset.box_format is set, but no row has a box. Add dataset.columns.box=HEADING."
            )
        self._notes = builder.notes
        return rows

    def notes(self) -> Sequence[str]:
        return self._notes

    def remedy(self) -> str:
        return (
            f"The paths in {self._table.name if self._is_file else 'the table'} start from {self._root}. "
            "Correct them, or give another folder with dataset.image_root=FOLDER."
        )

    def describe(self) -> dict[str, Any]:
        return {"benchmark": "custom"}

    @property
    def _is_file(self) -> bool:
        return isinstance(self._table, Path)

    def _read(self) -> list[Entry]:
        parts = [self._table]
        if self._is_file and self._table.suffix == ".parquet" and "*" in self._table.name:
            parts = sorted(self._table.parent.glob(self._table.name)) or parts
        wanted = CaptionColumns(self._headings, listed_box=self._box_format is not None)
        options: dict[str, Any] = {
            "encoding": self._encoding,
            "sheet": self._sheet,
            "unpack": _from_vl_checklist,
        }
        try:
            return [entry for part in parts for entry in read_entries(part, wanted, **options)]
        except ColumnError as error:
            raise UserError(f"{error} Or choose one, as in dataset.columns.positive=HEADING.") from error
        except SheetError as error:
            raise UserError(f"{error} Or choose one with dataset.sheet=NAME.") from error


def _chosen_headings(columns: Mapping[str, str | Sequence[str] | None] | None) -> dict[str, list[str]]:
    if not isinstance(columns, Mapping | None):
        raise UserError("Name one column at a time, as in dataset.columns.positive=HEADING.")
    for key in (columns or {}).keys() - COLUMNS.keys():
        raise unknown_name("key of dataset.columns", key, COLUMNS)
    return {
        key: [str(each) for each in (value if isinstance(value, list | tuple) else [value])]
        for key, value in (columns or {}).items()
        if value not in (None, [])
    }


def _from_vl_checklist(entry: Any) -> Any:
    """Its rows are `[image, {"POS": [...], "NEG": [...]}]`. Only a list's first caption is scored."""
    if not (isinstance(entry, list) and len(entry) == 2 and isinstance(entry[1], dict)):
        return entry
    firsts = {key: value[:1] if isinstance(value, list) else value for key, value in entry[1].items()}
    return firsts | {"image": entry[0]}
