"""Handing cells to Hydra: to its launchers, its sweepers, or a run with its callbacks and logging."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import configure_log
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from pydantic import TypeAdapter

from vlbench import terminal
from vlbench.composer import Composer
from vlbench.composer.overrides import Axis, typed, with_value
from vlbench.composer.values import literal
from vlbench.errors import UserError
from vlbench.files import replacing, to_json
from vlbench.grid.cells import Grid, Point, loads, suite_reference
from vlbench.grid.entries import Entry
from vlbench.grid.names import Claims, Names
from vlbench.grid.outcomes import Outcome
from vlbench.grid.plan import Plan
from vlbench.grid.record import Concealer, write_record
from vlbench.grid.running import run_plan
from vlbench.run.session import Session
from vlbench.suites import find_suite


@dataclass
class Job:
    """What Hydra calls, in this process or in a cluster's job.

    A launcher pickles it for every job, so the cells are not in it but in `folder`, a file for each job.
    """

    config_dirs: Sequence[str | Path]
    config_name: str
    folder: Path
    suites: list[str]
    arguments: list[str]
    """The whole sweep, as a sweeper is given it."""
    times: dict[str, Any]
    sweep: bool
    session: Session | None = field(repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"session": None}

    def __call__(self, _: DictConfig) -> Outcome:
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
                points = Grid(composer, own, self.suites).points()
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


def needs_hydra(whole: DictConfig) -> bool:
    """Whether the command asks for anything that only Hydra's own way of running a job gives."""
    hydra = whole.hydra
    logs = hydra.job_logging.get("root") or hydra.hydra_logging.get("root") or hydra.verbose
    job = hydra.job.chdir or hydra.job.env_set or hydra.output_subdir
    return bool(logs or job or hydra.callbacks) or not _is_hydras_own(hydra.launcher)


def has_own_sweeper(whole: DictConfig) -> bool:
    return not _is_hydras_own(whole.hydra.sweeper)


def launch(
    plan: Plan, grid: Grid, whole: DictConfig, concealer: Concealer, sweep: bool, per_model: bool
) -> None:
    """Run the pending cells as Hydra's jobs: each in its own, or those of one model together."""
    pending = plan.pending
    if not pending:
        return
    jobs = [
        list(group) for _, group in groupby(pending, lambda entry: entry.model if per_model else entry.number)
    ]
    job = _job(grid, whole, concealer, plan.session, sweep)
    lines = []
    (job.folder / "cells").mkdir(parents=True, exist_ok=True)
    for number, entries in enumerate(jobs):
        stored = [_stored(entry, concealer) for entry in entries]
        (job.folder / "cells" / f"{number}.json").write_text(to_json(stored), encoding="utf-8")
        lines.append(hydra_lines(entries[0].point.draft(plan.composer).overrides, concealer))
    with _jobs_that_die(job.folder):
        if sweep:
            terminal.err().print(
                f"Launching {len(jobs):,} job{'s' * (len(jobs) > 1)}. Logs are below {job.folder}"
            )
            _launch(
                plan.composer, whole, job, [[line for line in own if not _is_hydras(line)] for own in lines]
            )
        else:
            pinned = with_value(plan.composer.parse(["hydra.run.dir=_"])[0].values[0], literal(job.folder))
            plan.composer.hydra.run(job.config_name, job, [*lines[0], str(pinned.input_line)])
    found = _outcomes(job.folder)
    for entry in pending:
        entry.outcome = found[entry.number]
        if sweep and entry.outcome.headline is None and not _is_hydras_own(whole.hydra.launcher):
            terminal.err().print(f"{entry.outcome.label} {entry.outcome.state}: {entry.outcome.detail}")


def run_sweeper(grid: Grid, whole: DictConfig, concealer: Concealer, session: Session) -> list[Outcome]:
    """A sweeper plugin chooses its cells as it goes, so there is no plan. Finished cells are still left alone."""
    job = _job(grid, whole, concealer, session, sweep=True)
    pinned = with_value(grid.composer.parse(["hydra.sweep.dir=_"])[0].values[0], literal(job.folder))
    lines = [
        line for _, line in sorted(zip(grid.axes, job.arguments, strict=True), key=lambda p: not loads(p[0]))
    ]
    with _jobs_that_die(job.folder):
        grid.composer.hydra.multirun(job.config_name, job, [*lines, str(pinned.input_line)])
    return [outcome for _, outcome in sorted(_outcomes(job.folder).items())]


def arguments(grid: Grid, concealer: Concealer) -> list[str]:
    """The whole sweep as a command line, for the record."""
    suites = [f"suite={','.join(map(suite_reference, grid.suites))}"] if grid.suites else []
    return [*(_argument(axis, concealer) for axis in grid.axes), *suites]


def hydra_lines(overrides: Sequence[Override | None], concealer: Concealer) -> list[str]:
    return [concealer.line(override) for override in overrides if override]


def _launch(composer: Composer, whole: DictConfig, job: Job, lines: list[list[str]]) -> None:
    """What Hydra's basic sweeper does, but for composing every job beforehand."""
    whole.hydra.mode = RunMode.MULTIRUN
    whole.hydra.sweep.dir = literal(job.folder)
    configure_log(whole.hydra.hydra_logging, whole.hydra.verbose)
    callbacks = Callbacks(whole)
    callbacks.on_multirun_start(config=whole, config_name=job.config_name)
    context = HydraContext(config_loader=composer.hydra.config_loader, callbacks=callbacks)
    launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=job, config=whole)
    size = whole.hydra.sweeper.get("max_batch_size") or len(lines)
    for start in range(0, len(lines), size):
        for returned in launcher.launch(lines[start : start + size], initial_job_idx=start):
            _ = returned.return_value  # Raises what the job raised.
    callbacks.on_multirun_end(config=whole, config_name=job.config_name)


def _job(grid: Grid, whole: DictConfig, concealer: Concealer, session: Session, sweep: bool) -> Job:
    composer = grid.composer
    folder = Path(whole.hydra.sweep.dir if sweep else whole.hydra.run.dir).expanduser().absolute()
    for earlier in (*folder.glob("cells/*.json"), *folder.glob("outcomes/*.json"), *folder.glob("claims/*")):
        earlier.unlink()  # The user has fixed the folder's name.
    lines = [_argument(axis, concealer) for axis in grid.axes]
    suites = list(map(suite_reference, grid.suites))
    return Job(
        composer.folders[1:], composer.config_name, folder, suites, lines, composer.times, sweep, session
    )


def _argument(axis: Axis, concealer: Concealer) -> str:
    """In Hydra's own grammar, with globs expanded and nothing lost of what was typed."""
    if not axis.swept:
        return concealer.line(axis.values[0])
    if "(" in axis.argument and "glob(" not in axis.argument and not isinstance(axis.values[0].value(), str):
        return axis.argument  # A sweeper may treat a range otherwise than a list.
    values = [
        with_value(value, typed(value))
        if isinstance(value.value(), int | float) and str(value.value()).lower() != typed(value).lower()
        else value
        for value in axis.values
    ]
    listed = ",".join(concealer.line(value).partition("=")[2] for value in values)
    return f"{values[0].get_key_element()}=choice({listed})"


def _drawn(own: list[Axis], whole: list[Axis]) -> list[Axis]:
    """The overrides that a sweeper has given a job, marked as swept unless the command fixed them."""
    fixed = {axis.key: axis for axis in whole if not axis.swept}
    return [fixed.get(axis.key) or replace(axis, swept=True) for axis in own]


def _stored(entry: Entry, concealer: Concealer) -> dict[str, Any]:
    point = entry.point
    values = {key: concealer.hidden(value, key) for key, value in point.values.items()}
    return {
        **{name: getattr(entry, name) for name in ("number", "names", "suffixes", "named", "rows")},
        "point": [hydra_lines(point.overrides, concealer), values, point.swept, point.suite],
        "model": entry.model.hex(),
        "data": entry.data.hex(),
    }


def _entry(composer: Composer, stored: dict[str, Any]) -> Entry:
    lines, values, swept, suite = stored["point"]
    point = Point(tuple(axis.values[0] for axis in composer.parse(lines)), values, tuple(swept), suite)
    tuples = {name: tuple(stored[name]) for name in ("names", "suffixes")}
    keys = {name: bytes.fromhex(stored[name]) for name in ("model", "data")}
    return Entry(**stored | tuples | keys | {"point": point})


def _outcomes(folder: Path) -> dict[int, Outcome]:
    adapter = TypeAdapter(dict[int, Outcome])
    files = (folder / "outcomes").glob("*.json")
    return {
        n: outcome
        for file in files
        for n, outcome in adapter.validate_python(json.loads(file.read_bytes())).items()
    }


def _is_hydras_own(plugin: DictConfig) -> bool:
    return str(plugin._target_).startswith("hydra._internal.core_plugins.")


def _is_hydras(line: str) -> bool:
    return line.lstrip("+~").startswith(("hydra.", "hydra/"))


@contextmanager
def _jobs_that_die(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith("submitit"):
            raise
        raise UserError(
            f"A job died or was cancelled; its log is below {folder}. Finished cells are kept, "
            f"and the same command goes on from there. {str(error).strip().splitlines()[0]}"
        ) from error
