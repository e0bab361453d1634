"""Takes a planned cell through measuring and publishing, unless it is finished."""

import uuid
from dataclasses import dataclass

from vlbench.results.schema import Result
from vlbench.run.cell import Cell
from vlbench.run.journal import Journal
from vlbench.run.measure import measure
from vlbench.run.plan import finished_result
from vlbench.run.publish import is_fresh, locked, publish, refresh
from vlbench.run.replacing import replaceable
from vlbench.run.session import Session
from vlbench.storage.cache import key_of


@dataclass(frozen=True)
class Finished:
    result: Result
    reused: bool
    """Whether it was there already, so that nothing was scored."""


def run_cell(cell: Cell, session: Session) -> Finished:
    stored = finished_result(cell)
    if stored and is_fresh(cell, stored):
        return Finished(stored, reused=True)
    with locked(cell.output):
        if stored and (stored := finished_result(cell)):  # Another run may have written since.
            return Finished(refresh(cell, stored), reused=True)
        replaceable(cell, len(cell.selection.items))
        journal, result = Journal(cell.output.journal, _name_of_run(cell)), None
        try:
            result = publish(measure(cell, session, journal))
        finally:
            journal.close(finished=result is not None)
    return Finished(result, reused=False)


def _name_of_run(cell: Cell) -> str:
    """Outcomes carry over from a stopped run only if this is equal."""
    engine = cell.engine
    model = engine.identity.key
    if model is None:
        engine.ready()  # Nothing of it can be cached, and its weights are all that there is to go by.
        model = engine.identity.key_when_loaded() or uuid.uuid4().hex
    return key_of(model, cell.task_key, cell.code_key, cell.dataset.fingerprint()).hex()
