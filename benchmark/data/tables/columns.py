"""Matching a file's headings to the columns that a dataset wants."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from vlbench.data.tables.cells import Cell, text_of
from vlbench.errors import UserError

Row = tuple[str, dict[str, str]]
_MOST_HEADINGS_SHOWN = 12


class ColumnError(UserError):
    """A column is absent, or several could be meant."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A header, and where each wanted column is in it. One name may stand for several columns."""

    headings: Sequence[Cell]
    positions: Mapping[str, Sequence[int]]

    def headings_of(self, name: str) -> list[str]:
        return [str(self.headings[position]).strip() for position in self.positions.get(name, ())]

    def unused(self) -> list[str]:
        used = {position for positions in self.positions.values() for position in positions}
        texts = (str(heading).strip() for index, heading in enumerate(self.headings) if index not in used)
        return [text for text in texts if text]


@dataclass(frozen=True, slots=True)
class Entry:
    """A row of data. `place` names the file and the row, for messages."""

    place: str
    cells: Sequence[Cell]
    layout: Layout

    def cells_of(self, name: str) -> list[Cell]:
        positions = self.layout.positions.get(name, ())
        return [self.cells[position] if position < len(self.cells) else "" for position in positions]

    def text(self, name: str) -> str:
        """The text of the one column `name`, or "" where the table has none."""
        cells = self.cells_of(name)
        return text_of(cells[0], name, self.place) if cells else ""


class Wanted(Protocol):
    """What a reader asks of a dataset, to find the header and the columns in it."""

    required: Sequence[str]

    def found_in(self, headings: Sequence[Cell]) -> int:
        """How many of the required columns these headings name."""

    def locate(self, headings: Sequence[Cell], place: str) -> Layout:
        """Raises a `ColumnError` if a column is absent, or several could be meant."""


class Columns:
    """A fixed set of columns, each known by its name, its synonyms, or the heading that the user chose."""

    def __init__(
        self, synonyms: Mapping[str, Sequence[str]], optional: Collection[str], headings: Mapping[str, str]
    ) -> None:
        self.names = list(synonyms)
        self.required: Sequence[str] = [name for name in synonyms if name not in optional]
        self._chosen = headings
        self._name_of = {
            bare(heading): name
            for name, others in synonyms.items()
            if name not in headings
            for heading in (name, *others)
        } | {bare(heading): name for name, heading in headings.items()}

    def found_in(self, headings: Sequence[Cell]) -> int:
        return len({self._name_of.get(bare(heading)) for heading in headings}.intersection(self.required))

    def locate(self, headings: Sequence[Cell], place: str) -> Layout:
        keys, positions = [bare(heading) for heading in headings], {}
        for name in self.names:
            matches = [index for index, key in enumerate(keys) if key and self._name_of.get(key) == name]
            if name not in self.required:
                matches = [index for index in matches if keys[index] == bare(name)] or matches
            if len(matches) > 1:
                raise rivals_error([headings[index] for index in matches], name, place)
            if matches:
                positions[name] = matches
        absent = [
            self._chosen.get(name, name)
            for name in self.names
            if name not in positions and (name in self.required or name in self._chosen)
        ]
        if absent:
            raise absence_error(absent, headings, place, f"Name the columns {', '.join(self.required)}.")
        return Layout(headings, positions)

    def pick(self, entry: Entry) -> Row:
        texts = {name: entry.text(name) for name in self.names}
        for name in self.required:
            if not texts[name]:
                raise empty_error(name, entry.place)
        return entry.place, texts


def bare(heading: Cell) -> str:
    """`Negative Caption`, `negative_caption` and `negativeCaption` are one heading."""
    if not isinstance(heading, str):
        return ""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold()) or heading.strip()


def rivals_error(headings: Sequence[Cell], name: str, place: str) -> ColumnError:
    rivals = " and ".join(map(repr, headings))
    return ColumnError(f"{place}: {rivals} could each be the column '{name}'. Rename all but one.")


def absence_error(absent: Sequence[str], headings: Sequence[Cell], place: str, remedy: str) -> ColumnError:
    shown = [repr(str(heading)[:40]) for heading in headings[:_MOST_HEADINGS_SHOWN] if heading]
    return ColumnError(
        f"{place} has no column {' or '.join(map(repr, absent))}; it has {', '.join(shown) or 'none'}. {remedy}"
    )


def empty_error(name: str, place: str) -> UserError:
    return UserError(f"{place}: '{name}' is empty. Fill it in, or remove the row.")
