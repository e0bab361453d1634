"""Running a plan's cells one after another, with the progress of the whole."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

from vlbench import terminal
from vlbench.config.secrets import without_secrets
from vlbench.config.settings import Settings
from vlbench.engine.matching import reads_images
from vlbench.errors import UserError
from vlbench.plan.entries import PlannedCell
from vlbench.plan.planner import Plan
from vlbench.run.cell import Cell
from vlbench.run.runner import run_cell
from vlbench.run.status import CellStatus

_LONGEST_FACT = 60


def announce(plan: Plan) -> None:
    console = terminal.err()
    for remark in plan.remarks():
        console.print(remark)
    finished = sum(entry.outcome is not None and entry.outcome.headline is not None for entry in plan.entries)
    pending = len(plan.pending)
    counts = {
        "finished": finished,
        "cannot run": len(plan.entries) - finished - pending,
        "with a result to check": plan.unchecked,
        "to go": pending - plan.unchecked,
    }
    console.print(f"Plan: {', '.join(f'{count:,} {words}' for words, count in counts.items() if count)}.")


def run_plan(plan: Plan, sweep: bool, alone: bool) -> None:
    """Give each entry its outcome. In a `sweep`, a failure is reported at once, and the other cells go on.

    A cell that is `alone` keeps its minor tables.
    """
    pending = plan.pending
    clock = Clock(pending, len(plan.entries))
    for entry, following in zip_longest(pending, pending[1:]):
        try:
            position = clock.position() if len(plan.entries) > 1 else ""
            entry.outcome = _run(plan, entry, following, position, alone)
        except Exception as error:
            entry.outcome = CellStatus.of_error(entry.names, error)
            if sweep:
                terminal.err().print(f"{entry.outcome.label} {entry.outcome.state}: {entry.outcome.detail}")
        clock.advance(entry, timed=entry.outcome.state == "done")


def _run(
    plan: Plan, entry: PlannedCell, following: PlannedCell | None, position: str, alone: bool
) -> CellStatus:
    """The cell, and with it the model, must not outlive this call: the next model may need the memory."""
    cell = plan.cell(entry, plan.config(entry))
    if outcome := plan.reused(entry, cell, alone):
        return outcome
    terminal.err().print(position + _title(cell))
    if following and following.model == entry.model and following.data != entry.data:
        _look_ahead(plan, cell, following)
    finished = run_cell(cell, plan.session)
    return CellStatus.of_result(entry.names, cell.output.result, finished.result, finished.reused, alone)


def _look_ahead(plan: Plan, cell: Cell, following: PlannedCell) -> None:
    """Let the engine prepare the next cell's images while this one ends."""
    if not reads_images(cell.engine.model) or not following.rows or following.doubt:
        return
    with suppress(UserError):  # That cell reports it in its turn.
        config = plan.config(following)
        dataset = plan.session.dataset(config, following.suffixes[1])
        items = plan.session.selection(dataset, Settings.from_config(config), True).items
        cell.engine.look_ahead(lambda: [image for item in items for image in item.images])


class Clock:
    """The time left, from the rows that are left and the pace of the cells that have run."""

    def __init__(self, pending: Sequence[PlannedCell], total: int) -> None:
        self._total, self._settled = total, total - len(pending)
        self._rows_left = sum(map(_weight, pending))
        self._rows_run, self._seconds, self._since = 0, 0.0, time.monotonic()

    def advance(self, entry: PlannedCell, timed: bool) -> None:
        """A cell that failed or was finished says nothing of the pace, and is not `timed`."""
        now = time.monotonic()
        if timed:
            self._rows_run += _weight(entry)
            self._seconds += now - self._since
        self._settled += 1
        self._rows_left -= _weight(entry)
        self._since = now

    def position(self) -> str:
        left = (
            f", about {duration(self._seconds * self._rows_left / self._rows_run)} left"
            if self._rows_run
            else ""
        )
        return f"[{self._settled + 1:,} of {self._total:,}{left}] "


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _weight(entry: PlannedCell) -> int:
    return max(1, entry.rows)


def _title(cell: Cell) -> str:
    described = without_secrets(cell.engine.model.describe())
    facts = ", ".join(
        f"{key}: {value}" for key, value in described.items() if len(str(value)) < _LONGEST_FACT
    )
    return f"{cell.label} ({facts})" if facts else cell.label
