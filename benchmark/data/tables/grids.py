"""Rows of cells under a header, with whatever people put above and between them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from vlbench.data.tables.columns import Cell, Columns, Row
from vlbench.errors import UserError

Grid = Iterable[tuple[str, Sequence[Cell]]]
"""Each row's place and cells."""

HEADER_SEARCH_ROWS = 100
IMAGE_SUFFIX = r"\.(?i:jpe?g|png|webp|tiff?|bmp|gif)"
_IMAGE_NAME = re.compile(rf"{IMAGE_SUFFIX}\s*$")


@dataclass(frozen=True)
class Header:
    place: str
    cells: Sequence[Cell]
    index: int
    """Among the rows that are not blank."""
    found: int
    """How many of the required columns it names."""


def filled(grid: Grid) -> Iterator[tuple[str, Sequence[Cell]]]:
    return ((place, cells) for place, cells in grid if not all(map(is_blank, cells)))


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()


def best_header(grid: Grid, columns: Columns) -> Header | None:
    """The first of the top rows that name most of the required columns. None for a blank grid."""
    best = None
    for index, (place, cells) in enumerate(islice(filled(grid), HEADER_SEARCH_ROWS)):
        found = columns.found_in(cells)
        if best is None or found > best.found:
            best = Header(place, cells, index, found)
        if found == len(columns.required):
            break
    return best


def body(grid: Grid, header: Header) -> Iterator[tuple[str, Sequence[Cell]]]:
    """The rows of data. Joining two files repeats the header, and perhaps a byte-order mark before it."""
    rows = filled(grid)
    for place, cells in islice(rows, header.index):
        if len(cells) > 1 and any(isinstance(cell, str) and _IMAGE_NAME.search(cell) for cell in cells):
            raise UserError(
                f"{place} looks like data, but lies above the header. Move the header to the top."
            )
    for place, cells in islice(rows, 1, None):
        if cells[1:] != header.cells[1:] or str(cells[0]).lstrip("\ufeff") != header.cells[0]:
            yield place, cells


def read_grid(grid: Grid, header: Header, columns: Columns) -> list[Row]:
    positions = columns.locate(header.cells, header.place)
    return [columns.pick(cells, positions, place) for place, cells in body(grid, header)]
