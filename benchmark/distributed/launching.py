"""Handing cells to Hydra: to its launchers, its sweepers, or a run with its callbacks and logging."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.core.utils import configure_log
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from vlbench import terminal
from vlbench.config.composer import Composer
from vlbench.config.overrides import Axis, typed, with_value
from vlbench.config.secrets import Concealer
from vlbench.config.values import literal
from vlbench.distributed.jobs import Job
from vlbench.errors import UserError
from vlbench.plan.grid import Grid, loads, suite_reference
from vlbench.plan.planner import Plan
from vlbench.run.session import Session
from vlbench.run.status import CellStatus

_NUMERIC_SWEEP = re.compile(r"[^=]+=(\w+\([^()]*)?\b(range|interval)\([^()]*\)+")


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
    for number, entries in enumerate(jobs):
        job.assign(number, entries, concealer)
    lines = [concealer.lines(entries[0].point.draft(plan.composer).overrides) for entries in jobs]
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
    found = job.outcomes()
    for entry in pending:
        entry.outcome = found[entry.number]
        if sweep and entry.outcome.headline is None and not _is_hydras_own(whole.hydra.launcher):
            terminal.err().print(f"{entry.outcome.label} {entry.outcome.state}: {entry.outcome.detail}")


def run_sweeper(grid: Grid, whole: DictConfig, concealer: Concealer, session: Session) -> list[CellStatus]:
    """A sweeper plugin chooses its cells as it goes, so there is no plan. Finished cells are still left alone."""
    job = _job(grid, whole, concealer, session, sweep=True)
    pinned = with_value(grid.composer.parse(["hydra.sweep.dir=_"])[0].values[0], literal(job.folder))
    lines = [
        line for _, line in sorted(zip(grid.axes, job.arguments, strict=True), key=lambda p: not loads(p[0]))
    ]
    with _jobs_that_die(job.folder):
        grid.composer.hydra.multirun(job.config_name, job, [*lines, str(pinned.input_line)])
    return [outcome for _, outcome in sorted(job.outcomes().items())]


def arguments(grid: Grid, concealer: Concealer) -> list[str]:
    """The whole sweep as a command line, for the record."""
    suites = [f"suite={','.join(map(suite_reference, grid.suites))}"] if grid.given_suites else []
    return [*(_argument(axis, concealer) for axis in grid.axes), *suites]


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
        composer.folders[1:],
        composer.config_name,
        folder,
        suites,
        grid.given_suites is not None,
        lines,
        composer.times,
        sweep,
        session,
    )


def _argument(axis: Axis, concealer: Concealer) -> str:
    """In Hydra's own grammar, with globs expanded and nothing lost of what was typed."""
    if not axis.swept:
        return concealer.line(axis.values[0])
    if _NUMERIC_SWEEP.fullmatch(axis.argument):
        return axis.argument  # A sweeper may treat a range otherwise than a list.
    values = [
        with_value(value, typed(value))
        if isinstance(value.value(), int | float) and str(value.value()).lower() != typed(value).lower()
        else value
        for value in axis.values
    ]
    listed = ",".join(concealer.line(value).partition("=")[2] for value in values)
    return f"{values[0].get_key_element()}=choice({listed})"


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
