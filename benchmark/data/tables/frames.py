"""Rows that are Python values: a Parquet file's, a DataFrame's, or a list of dicts."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vlbench.data.tables.cells import cell_of, is_blank
from vlbench.data.tables.columns import Entry, Wanted
from vlbench.data.tables.objects import read_dicts
from vlbench.errors import UserError

IN_MEMORY = "The table in memory"


def read_parquet(path: Path, wanted: Wanted) -> list[Entry]:
    from vlbench.data.unpacking import unpack_parquet

    try:
        rows = unpack_parquet(path)
    except UserError as error:
        if isinstance(error.__cause__, ValueError):  # As pyarrow's error for a damaged file is.
            raise UserError(
                f"{path} is damaged ({error.__cause__}). Save it as CSV or Parquet again."
            ) from error
        raise
    return read_dicts([(f"{path}, row {index}", row) for index, row in enumerate(rows)], wanted)


def read_frame(table: Any, wanted: Wanted) -> list[Entry]:
    """Rows are counted from 0, as `iloc` counts them."""
    if hasattr(table, "itertuples"):
        # As dicts, two columns of one name would become one.
        layout = wanted.locate([str(heading) for heading in table.columns], IN_MEMORY)
        rows = ([cell_of(value) for value in row] for row in table.itertuples(index=False, name=None))
        entries = (Entry(f"{IN_MEMORY}, row {index}", cells, layout) for index, cells in enumerate(rows))
        return [entry for entry in entries if not all(map(is_blank, entry.cells))]
    if isinstance(table, Mapping) or not isinstance(table, Iterable):
        raise UserError(
            f"A {type(table).__name__} is not a table. Give a path, a DataFrame or a list of dicts."
        )
    return read_dicts([(f"{IN_MEMORY}, row {index}", row) for index, row in enumerate(table)], wanted)
