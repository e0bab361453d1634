"""One of Hydra's jobs: a cell, or all the cells of a model."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from pydantic import TypeAdapter

from vlbench.config.composer import Composer
from vlbench.config.overrides import Axis
from vlbench.config.secrets import Concealer, write_record
from vlbench.config.suites import find_suite
from vlbench.plan.claims import Claims
from vlbench.plan.entries import PlannedCell
from vlbench.plan.grid import Grid, Point
from vlbench.plan.names import Names
from vlbench.plan.planner import Plan
from vlbench.run.session import Session
from vlbench.run.status import CellStatus
from vlbench.run.sweep import run_plan
from vlbench.storage.files import replacing, to_json


@dataclass
class Job:
    """What Hydra calls, in this process or in a cluster's job.

    A launcher pickles it for every job, so the cells are not in it but in `folder`, a file for each job.
    """

    config_dirs: Sequence[str | Path]
    config_name: str
    folder: Path
    suites: list[str]
    suites_given: bool
    """If it is False, each cell's config files name its suites."""
    arguments: list[str]
    """The whole sweep, as a sweeper is given it."""
    times: dict[str, Any]
    sweep: bool
    session: Session | None = field(repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"session": None}

    def assign(self, number: int, entries: Sequence[PlannedCell], concealer: Concealer) -> None:
        """Give the job of this number its cells. One that has none makes them of its overrides."""
        with replacing(self.folder / "cells" / f"{number}.json") as scratch:
            scratch.write_text(to_json([_stored(entry, concealer) for entry in entries]), encoding="utf-8")

    def outcomes(self) -> dict[int, CellStatus]:
        """Of all jobs that have ended, by the number of the cell."""
        adapter, found = TypeAdapter(dict[int, CellStatus]), {}
        for file in (self.folder / "outcomes").glob("*.json"):
            found.update(adapter.validate_python(json.loads(file.read_bytes())))
        return found

    def __call__(self, _: DictConfig) -> CellStatus:
        hydra = HydraConfig.get()
        number = int(OmegaConf.select(hydra, "job.num", default=0))  # type: ignore[arg-type]
        composer = Composer(self.config_dirs, self.config_name)
        composer.times = self.times
        axes = composer.parse(self.arguments)
        lines: Any = OmegaConf.to_container(hydra.overrides.task)  # Unresolved, so without the secrets.
        given = self.folder / "cells" / f"{number}.json"
        own = [] if given.exists() else _drawn(composer.parse(lines), axes)
        session = self.session or Session()
        suites = [find_suite(name, self.config_dirs) for name in self.suites]
        names = Names([*axes, *(axis for axis in own if axis.key not in {known.key for known in axes})])
        plan = Plan(composer, session, names, suites, Claims(self.folder / "claims"))
        try:
            if given.exists():
                plan.entries = [_entry(composer, stored) for stored in json.loads(given.read_bytes())]
            else:
                points = Grid(composer, own, self.suites if self.suites_given else None).points()
                plan.add(points, None, first=number * len(points))
            for entry in plan.pending[:1]:
                write_record(Path(hydra.runtime.output_dir), plan.config(entry), lines)
            run_plan(plan, self.sweep, not self.sweep)
        finally:
            if self.session is None:
                session.close()
        outcomes = {entry.number: entry.outcome for entry in plan.entries if entry.outcome}
        with replacing(self.folder / "outcomes" / f"{number}.json") as scratch:
            scratch.write_text(
                to_json({key: asdict(value) for key, value in outcomes.items()}), encoding="utf-8"
            )
        return next(iter(outcomes.values()))


def _drawn(own: list[Axis], whole: list[Axis]) -> list[Axis]:
    """The overrides that a sweeper has given a job, marked as swept unless the command fixed them."""
    fixed = {axis.key: axis for axis in whole if not axis.swept}
    return [fixed.get(axis.key) or replace(axis, swept=True) for axis in own]


def _stored(entry: PlannedCell, concealer: Concealer) -> dict[str, Any]:
    point = entry.point
    values = {key: concealer.hidden(value, key) for key, value in point.values.items()}
    return {
        **{name: getattr(entry, name) for name in ("number", "names", "suffixes", "named", "rows")},
        "point": [concealer.lines(point.overrides), values, point.swept, point.suite],
        "model": entry.model.hex(),
        "data": entry.data.hex(),
    }


def _entry(composer: Composer, stored: dict[str, Any]) -> PlannedCell:
    lines, values, swept, suite = stored["point"]
    point = Point(tuple(axis.values[0] for axis in composer.parse(lines)), values, tuple(swept), suite)
    fields: dict[str, Any] = {name: tuple(stored[name]) for name in ("names", "suffixes")}
    fields |= {name: bytes.fromhex(stored[name]) for name in ("model", "data")}
    return PlannedCell(**{**stored, **fields, "point": point})
