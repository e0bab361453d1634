"""Matching a file's headings to the columns that a dataset wants."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from vlbench.errors import UserError

Row = tuple[str, dict[str, str]]
_MOST_HEADINGS_SHOWN = 12


class ColumnError(UserError):
    """A column is absent, or several could be meant."""


@dataclass(frozen=True)
class Unreadable:
    """A cell that holds no text. It is an error only in a column that is used."""

    problem: str


Cell = str | Unreadable


class Columns:
    def __init__(
        self, synonyms: Mapping[str, Sequence[str]], optional: Collection[str], headings: Mapping[str, str]
    ) -> None:
        self.names = list(synonyms)
        self.required = [name for name in synonyms if name not in optional]
        self._chosen = headings
        self._name_of = {
            _bare(heading): name
            for name, others in synonyms.items()
            if name not in headings
            for heading in (name, *others)
        } | {_bare(heading): name for name, heading in headings.items()}

    def name_of(self, heading: Cell) -> str | None:
        return self._name_of.get(_bare(heading)) if isinstance(heading, str) and heading else None

    def found_in(self, headings: Sequence[Cell]) -> int:
        """How many of the required columns these headings name."""
        return len({self.name_of(heading) for heading in headings}.intersection(self.required))

    def locate(self, headings: Sequence[Cell], place: str) -> dict[str, int]:
        """The position of each column that is there."""
        positions = {}
        for name in self.names:
            matches = [index for index, heading in enumerate(headings) if self.name_of(heading) == name]
            if name not in self.required:
                matches = [
                    index for index in matches if _bare(str(headings[index])) == _bare(name)
                ] or matches
            if len(matches) > 1:
                rivals = " and ".join(repr(headings[index]) for index in matches)
                raise ColumnError(f"{place}: {rivals} could each be the column '{name}'. Rename all but one.")
            if matches:
                positions[name] = matches[0]
        absent = [
            repr(self._chosen.get(name, name))
            for name in self.names
            if name not in positions and (name in self.required or name in self._chosen)
        ]
        if absent:
            shown = [repr(str(heading)[:40]) for heading in headings[:_MOST_HEADINGS_SHOWN] if heading]
            raise ColumnError(
                f"{place} has no column {' or '.join(absent)}; it has {', '.join(shown) or 'none'}. "
                f"Name the columns {', '.join(self.required)}."
            )
        return positions

    def pick(self, cells: Sequence[Cell], positions: Mapping[str, int], place: str) -> Row:
        texts = dict.fromkeys(self.names, "")
        for name, position in positions.items():
            cell = cells[position] if position < len(cells) else ""
            if isinstance(cell, Unreadable):
                raise UserError(f"{place}: '{name}' {cell.problem}")
            texts[name] = cell.strip()
        for name in self.required:
            if not texts[name]:
                raise UserError(f"{place}: '{name}' is empty. Fill it in, or remove the row.")
        return place, texts


def _bare(heading: str) -> str:
    """`Negative Caption`, `negative_caption` and `negativeCaption` are one heading."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())
