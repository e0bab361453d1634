"""Runs one cell: select the rows, score those not yet scored, summarise, write."""

import errno
import logging
import math
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from vlbench import identity, terminal
from vlbench.engine.inputs import reads_images
from vlbench.errors import ImageError, UserError
from vlbench.interfaces.task import Json, Summary
from vlbench.run.cell import Cell
from vlbench.run.journal import Journal
from vlbench.run.results import describe_run, write_result
from vlbench.run.selection import Selection, select
from vlbench.run.session import Session
from vlbench.run.shares import Share
from vlbench.store import key_of

log = logging.getLogger(__name__)

_MISSING_NAMED = 100
_SPOT_CHECKS = 3


@dataclass(frozen=True)
class Finished:
    result: Json
    summary: Summary


def run_cell(cell: Cell, session: Session) -> Finished:
    selection = select(cell.dataset, cell.settings, reads_images(cell.engine.model))
    run = describe_run(cell)
    try:
        with cell.place.locked():
            earlier = None if cell.settings.overwrite else cell.place.protect(run, len(selection.items))
            if earlier and earlier["config"].get("task") != run["config"]["task"]:
                log.warning("%s was made with other task options, and will be replaced.", cell.place.result)
            journal = Journal(cell.place.journal, _name_of_run(cell))
            finished = None
            try:
                finished = _complete(cell, session, selection, journal, run)
            finally:
                journal.close(finished is not None)
            return finished
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = (
            "Make room and run the same command, which goes on from here"
            if full
            else "Choose another output_dir"
        )
        raise UserError(
            f"Cannot write {error.filename or cell.place.folder}: {error.strerror or error}. {remedy}."
        ) from error


def _complete(cell: Cell, session: Session, selection: Selection, journal: Journal, run: Json) -> Finished:
    pending = _pending(cell, selection, journal)
    unreadable, seconds = _score(cell, session, selection, journal, pending)
    kept = [index for index, key in enumerate(selection.keys) if key in journal]
    if not kept:
        raise ImageError(f"No image of {cell.dataset.name} can be read. The first: {unreadable[0]}")
    items = [selection.items[index] for index in kept]
    summary = cell.task.summarise(items, journal.outcomes([selection.keys[i] for i in kept]), cell.context)

    missing = len(selection.missing) + len(unreadable)
    counts: Json = {
        "listed": selection.listed,
        "scored": len(items),
        "missing": missing,
        "unreadable": len(unreadable),
        "beyond_max_items": selection.listed - len(items) - missing,
        **cell.dataset.counts(),
        **summary.counts,
    }
    if not cell.settings.overwrite:
        cell.place.protect(run, counts["scored"])
    run |= {
        "device": cell.engine.runtime.device if cell.engine.loaded else None,
        "resumed": len(selection.items) - len(pending),
        "missing_images": list(dict.fromkeys(selection.missing))[:_MISSING_NAMED],
        "unreadable_images": list(dict.fromkeys(unreadable))[:_MISSING_NAMED],
    }
    return Finished(write_result(cell, items, summary, counts, run, seconds), summary)


def _score(
    cell: Cell, session: Session, selection: Selection, journal: Journal, pending: list[int]
) -> tuple[list[str], float]:
    """Journal the pending items. Returns why some images could not be read, and the seconds taken."""
    items = [selection.items[index] for index in pending]
    team = session.team(cell.settings) if items else None
    share = team.share(cell, items, session.model) if team else Share(cell.task, items, cell.context)
    unreadable: dict[int, str] = {}
    with terminal.progress(cell.label, len(items)) as advance, closing(share.outcomes()) as outcomes:
        for index, outcome in outcomes:
            if not isinstance(outcome, ImageError):
                journal.add(selection.keys[pending[index]], outcome)
            elif cell.settings.skip_missing:
                unreadable[index] = str(outcome)
            else:
                raise ImageError(
                    f"{cell.dataset.name}, row {items[index].id}: {outcome} "
                    "Or add on_missing=skip to leave such rows out and count them."
                )
            advance(1)
    for index, item in enumerate(items):
        if index not in unreadable and selection.keys[pending[index]] not in journal:
            raise UserError(
                f"The task {cell.task.name} gave no outcome for row {item.id}. It must give one for each."
            )
    return [unreadable[index] for index in sorted(unreadable)], share.seconds


def _pending(cell: Cell, selection: Selection, journal: Journal) -> list[int]:
    """The items that no earlier, stopped run has scored."""
    done = [index for index, key in enumerate(selection.keys) if key in journal]
    changed = journal.discarded
    if done and cell.engine.fingerprint is None:
        # Nothing vouches for the weights, so the model must first repeat some of its outcomes.
        spots = done[:: math.ceil(len(done) / _SPOT_CHECKS)]
        again = Share(cell.task, [selection.items[index] for index in spots], cell.context).outcomes()
        changed = not all([_agree(outcome, journal[selection.keys[spots[i]]]) for i, outcome in again])  # noqa: C419
    if changed:
        log.warning(
            "%s: the model or the task has changed since the stopped run, so this one starts afresh.",
            cell.label,
        )
        journal.clear()
    elif done:
        terminal.err().print(f"{cell.label}: resuming with {len(done)} of {len(selection.items)} rows done.")
    return [index for index, key in enumerate(selection.keys) if key not in journal]


def _agree(one: Any, other: Any) -> bool:
    """Equal, but for the rounding that another batch brings."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_agree(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list):
        return len(one) == len(other) and all(map(_agree, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-6)
    return bool(one == other)


def _name_of_run(cell: Cell) -> str:
    """Outcomes carry over between two runs only if this is equal."""
    engine = cell.engine
    model = engine.identity.key or repr(cell.config["model"])
    protocol = identity.task_key(cell.task, cell.config["task"])
    return key_of(model, protocol, repr((cell.settings.precision, cell.settings.seed))).hex()
