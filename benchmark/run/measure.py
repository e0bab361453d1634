"""The second step: score a cell's items, on one rank or several, and summarise them. No result is written."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace

from vlbench import notes, terminal
from vlbench.analysis.statistics import interval_of
from vlbench.analysis.statistics import measure as measure_figures
from vlbench.engine.photos import PhotoChangedError
from vlbench.errors import ImageError, UserError
from vlbench.interfaces.dataset import Item
from vlbench.interfaces.task import Json, Summary
from vlbench.results.schema import HEADLINE, StoredFigure
from vlbench.run.cell import Cell
from vlbench.run.journal import Journal
from vlbench.run.selection import FileStates
from vlbench.run.session import Session
from vlbench.run.spot_checks import cache_holds, check_journal

_ROUNDS = 3


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    cell: Cell
    items: Sequence[Item]
    """Those that have an outcome."""
    files: FileStates
    """As they were scored."""
    summary: Summary
    figures: dict[str, StoredFigure]
    counts: Json
    notes: list[str]
    unreadable: list[str]
    resumed: int
    seconds: float


def measure(cell: Cell, session: Session, journal: Journal | None = None) -> Evaluation:
    """With a `journal`, outcomes are kept as they come, and those that it holds are not scored again."""
    journal = journal or Journal(None)
    selection, planned = cell.selection, cell
    if cost := cell.task.cost(selection.items, cell.context).description:
        terminal.err().print(f"{cell.label}: {cost}")
    with notes.collected() as noted:
        files, seconds, resumed = cell.files(), 0.0, None
        for _ in range(_ROUNDS):
            # If a file changes meanwhile, its rows get new keys, and another round scores them again.
            with suppress(PhotoChangedError):
                start = time.perf_counter() - cell.engine.load_seconds
                cell = replace(planned, task=planned.task.for_items(selection.items, planned.context))
                if resumed is None and not cache_holds(cell):
                    cell = replace(planned, task=planned.task.for_items(selection.items, planned.context))
                seconds += time.perf_counter() - cell.engine.load_seconds - start
                fingerprint = cell.task.fingerprint()
                keys = [files.key(item, fingerprint) for item in selection.items]
                if resumed is None:
                    resumed = check_journal(cell, journal, keys)
                unreadable, taken = _score(cell, session, journal, keys)
                seconds += taken
                if cell.files() == files:
                    break
            files = cell.files()
        else:
            raise UserError(f"The files of {cell.dataset.name} keep changing while they are scored.")
        kept = [index for index, key in enumerate(keys) if key in journal]
        if not kept:
            raise ImageError(f"No image of {cell.dataset.name} can be read. The first: {unreadable[0]}")
        items = [selection.items[index] for index in kept]
        summary = cell.task.summarise(items, journal.outcomes([keys[index] for index in kept]), cell.context)
    missing = len(selection.missing) + len(unreadable)
    every_note = [*summary.notes, *selection.notes, *cell.notes, *noted, *cell.engine.model.notes()]
    return Evaluation(
        cell=cell,
        items=items,
        files=files,
        summary=summary,
        figures=_figures(cell, summary),
        counts={
            "listed": selection.listed,
            "scored": len(items),
            "missing": missing,
            "unreadable": len(unreadable),
            "beyond_max_items": selection.listed - len(items) - missing,
            **cell.dataset.counts(),
            **summary.counts,
        },
        notes=list(dict.fromkeys(every_note)),
        unreadable=unreadable,
        resumed=resumed or 0,
        seconds=seconds,
    )


def _score(cell: Cell, session: Session, journal: Journal, keys: Sequence[bytes]) -> tuple[list[str], float]:
    """Journal the items that have no outcome yet. Returns why some images could not be read, and the seconds."""
    pending = [index for index, key in enumerate(keys) if key not in journal]
    items = [cell.selection.items[index] for index in pending]
    shard = session.shard(cell, items)
    unreadable: dict[int, str] = {}
    with terminal.progress(cell.label, len(items)) as advance, closing(shard.outcomes()) as outcomes:
        for index, outcome in outcomes:
            if not isinstance(outcome, ImageError):
                journal.add(keys[pending[index]], outcome)
            elif cell.settings.skip_missing:
                unreadable[index] = str(outcome)
            else:
                raise ImageError(
                    f"{cell.dataset.name}, row {items[index].id}: {outcome} "
                    "Or add on_missing=skip to leave such rows out and count them."
                )
            advance(1)
    for index, item in enumerate(items):
        if index not in unreadable and keys[pending[index]] not in journal:
            raise UserError(
                f"The task {cell.task.name} gave no outcome for row {item.id}. It must give one for each."
            )
    return [unreadable[index] for index in sorted(unreadable)], shard.seconds


def _figures(cell: Cell, summary: Summary) -> dict[str, StoredFigure]:
    if HEADLINE not in summary.figures:
        raise UserError(f"The task {cell.task.name} must name one of its figures {HEADLINE}.")
    try:
        measured = measure_figures(summary.records, summary.figures)
    except (KeyError, TypeError) as error:
        raise UserError(
            f"The records of the task {cell.task.name} do not fit its figures: {error!r}. Each needs an id, an "
            "img_path, a result, and a number or null in the fields that a figure names."
        ) from error
    if measured[HEADLINE] is None:
        raise UserError(f"Nothing in {cell.dataset.name} could be scored, so there is no result.")
    figures = {}
    for name, figure in summary.figures.items():
        values = asdict(figure)
        if found := measured[name]:
            percent = found.is_fraction if figure.percent is None else figure.percent
            values |= {"estimate": found.value, "interval": interval_of(found), "percent": percent}
        figures[name] = StoredFigure(**values)
    return figures
