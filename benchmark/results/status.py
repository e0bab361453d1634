"""What became of the cells of a command or a call."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vlbench.config.secrets import without_secrets_of
from vlbench.config.suites import RollUp
from vlbench.errors import MismatchError, UserError
from vlbench.interfaces.task import Json, Table
from vlbench.results.schema import Control, StoredFigure


class CellNames(NamedTuple):
    model: str
    task: str
    dataset: str

    def __str__(self) -> str:
        return " / ".join(self)


@dataclass(frozen=True, slots=True)
class Headline:
    """A result's headline figure, and the rows behind it."""

    label: str
    value: float
    interval: tuple[float, float] | None
    percent: bool
    higher_is_better: bool
    scored: int
    listed: int
    missing: int
    ties: int | None
    records: int
    """The number of scored records, by which a mean over rows weighs it."""

    @classmethod
    def of(cls, figure: StoredFigure, counts: Mapping[str, Any], records: int) -> Headline:
        scale = bool(figure.percent), figure.higher_is_better
        rows = counts["scored"], counts["listed"], counts["missing"]
        return cls(
            figure.label, figure.estimate or 0.0, figure.interval, *scale, *rows, counts.get("ties"), records
        )


@dataclass(frozen=True, slots=True)
class CellStatus:
    """The little of a cell's result that the closing table needs, or the reason that it has no result."""

    names: CellNames
    state: Literal["done", "reused", "skipped", "failed"]
    detail: str
    """The result's path, or the reason that there is none."""
    headline: Headline | None = None
    notes: tuple[str, ...] = ()
    tables: tuple[Table, ...] = ()
    may_be_published: bool = False
    """True for a built-in wrapper that reads photos, since there may be published figures to compare with."""
    roll_ups: tuple[RollUp, ...] = ()
    """The roll-ups of the suites that requested this cell."""
    on_users_data: bool = False
    """True for the user's own data, which is in no built-in suite, whatever its name."""
    control: Control | None = None

    @classmethod
    def of_error(cls, names: CellNames, error: Exception, config: Json | None = None) -> CellStatus:
        if isinstance(error, BrokenPipeError) or os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise error
        message = str(error) if isinstance(error, UserError) else "".join(traceback.format_exception(error))
        message = without_secrets_of(config or {}, message)
        return cls(
            names, "skipped" if isinstance(error, MismatchError) else "failed", sys.intern(message.strip())
        )

    @property
    def path(self) -> Path:
        """The result's path. Only a cell with a `headline` has one."""
        return Path(self.detail)

    def __str__(self) -> str:
        return f"{self.names} {self.state}: {self.detail}"

    def __float__(self) -> float:
        """Return the headline figure, which is what a sweeper plugin optimises."""
        if self.headline is None:
            raise UserError(f"{self.names} has no figure to optimise: {self.detail}")
        return self.headline.value
