"""What became of a cell: the little of it that the closing table needs."""

from __future__ import annotations

import os
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from vlbench.errors import MismatchError, UserError
from vlbench.interfaces.task import Table

if TYPE_CHECKING:
    from vlbench.results.schema import Result

CellNames = tuple[str, str, str]
"""Of the model, the task and the dataset."""


@dataclass(frozen=True, slots=True)
class Headline:
    label: str
    value: float
    interval: tuple[float, float] | None
    percent: bool
    higher_is_better: bool
    scored: int
    listed: int
    missing: int
    ties: int | None


@dataclass(frozen=True, slots=True)
class CellStatus:
    names: CellNames
    state: Literal["done", "reused", "skipped", "failed"]
    detail: str
    """The result's path, or the reason that there is none."""
    headline: Headline | None = None
    notes: tuple[str, ...] = ()
    tables: tuple[Table, ...] = ()
    built_in: bool = False
    """Whether the wrapper is one of ours, for which there may be published figures."""

    @classmethod
    def of_result(
        cls, names: CellNames, path: Path, result: Result, reused: bool, minor_tables: bool
    ) -> CellStatus:
        figure, counts = result.headline, result.counts
        headline = Headline(
            figure.label,
            result.total_acc,
            figure.interval,
            bool(figure.percent),
            figure.higher_is_better,
            counts["scored"],
            counts["listed"],
            counts["missing"],
            counts.get("ties"),
        )
        notes = tuple(map(sys.intern, result.notes))
        tables = tuple(table for table in result.tables if minor_tables or not table.minor)
        built_in = str(result.run.model.get("class")).startswith("vlbench.") and not result.run.blind
        return cls(names, "reused" if reused else "done", str(path), headline, notes, tables, built_in)

    @classmethod
    def of_error(cls, names: CellNames, error: Exception) -> CellStatus:
        if isinstance(error, BrokenPipeError) or os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise error
        message = str(error) if isinstance(error, UserError) else "".join(traceback.format_exception(error))
        return cls(
            names, "skipped" if isinstance(error, MismatchError) else "failed", sys.intern(message.strip())
        )

    @property
    def label(self) -> str:
        return " / ".join(self.names)

    def __float__(self) -> float:
        """The headline figure, which is what a sweeper plugin optimises."""
        if self.headline is None:
            raise UserError(f"{self.label} has no figure to optimise: {self.detail}")
        return self.headline.value
