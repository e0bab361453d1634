"""What became of the cells of a command or a call, and the suites' means over them."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vlbench.config.secrets import without_secrets_of
from vlbench.config.suites import RollUp, built_in_roll_ups, for_task
from vlbench.errors import MismatchError, UserError
from vlbench.interfaces.task import Json, Table
from vlbench.results.schema import StoredFigure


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


@dataclass(frozen=True)
class SuiteMean:
    """One model's mean over a suite, or over a part of one, under one task."""

    model: str
    task: str
    suite: RollUp
    path: tuple[str, ...]
    """The suite's name, and then the names of the parts that lead to this mean."""
    value: float
    parts: Sequence[Headline]
    """The figures of the datasets that were scored."""
    wanted: int
    """How many datasets the mean has when it is complete."""

    @property
    def complete(self) -> bool:
        return len(self.parts) == self.wanted


def suite_means(statuses: Iterable[CellStatus], built_in: bool) -> Iterator[SuiteMean]:
    """Yield the means of the suites that requested the cells and, with `built_in`, of the built-in suites too.

    A requested suite counts only the cells that it requested, since another dataset may have the same name.
    """
    groups: dict[tuple[str, str], list[CellStatus]] = {}
    for status in statuses:
        groups.setdefault(status.names[:2], []).append(status)
    for (model, task), own in groups.items():
        requested = dict.fromkeys(suite for status in own for suite in status.roll_ups)
        taken = {suite.name for suite in requested}
        others = [suite for suite in built_in_roll_ups() if suite.name not in taken] if built_in else []
        for suite in for_task([*requested, *others], task):
            headlines = {
                status.names.dataset: status.headline
                for status in own
                if status.headline and (suite.name not in taken or suite in status.roll_ups)
            }
            for path, mean in suite.walk():
                parts = {name: headlines[name] for name in mean.datasets if name in headlines}
                weights = mean.weights({name: part.records for name, part in parts.items()})
                if parts:
                    value = sum(weight * parts[name].value for name, weight in weights.items())
                    yield SuiteMean(model, task, suite, path, value, list(parts.values()), len(mean.datasets))
