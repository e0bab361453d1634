"""Scoring a few rows again, where an identity alone cannot vouch for what is cached or journalled."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from vlbench import identity, terminal
from vlbench.distributed.shards import Shard
from vlbench.interfaces.dataset import Item
from vlbench.interfaces.judge import Judge
from vlbench.interfaces.loads import last_load
from vlbench.interfaces.model import DualEncoder, Model, PairScorer
from vlbench.interfaces.task import Task
from vlbench.run.cell import Cell
from vlbench.run.journal import Journal
from vlbench.storage.cache import Store

log = logging.getLogger(__name__)

T = TypeVar("T")

_SPOT_CHECKS = 3


def cache_holds(cell: Cell) -> bool:
    """A caller's object may hold its weights where they cannot be seen, so it must repeat what is cached.

    If it does not, the engine goes on without the cache.
    """
    engine = cell.engine
    if not (engine.identity.key and _is_live(cell) and engine.store.labels()):
        return True
    cache, items = engine.store, _spread(cell.selection.items)
    engine.store = scratch = Store(None, "")
    fresh = _outcomes(cell, items)
    computed = scratch.entries()
    cached = cache.get(computed)
    scratch.put(cached)
    if not cached or _agree(cell, fresh, _outcomes(cell, items)):
        cache.put({key: value for key, value in computed.items() if key not in cached})
        engine.store = cache
        return True
    log.warning(
        "%s no longer gives its cached scores, so it is scored afresh. Change its fingerprint.", engine.name
    )
    engine.identity.disown()
    scratch.put(computed)
    return False


def check_journal(cell: Cell, journal: Journal, keys: Sequence[bytes]) -> int:
    """Clear a stopped run's outcomes unless they are surely this model's. Returns how many are taken over."""
    done = [index for index, key in enumerate(keys) if key in journal]
    vouched = cell.engine.identity.key is not None
    problem = "the model or the task has changed since the stopped run" if journal.discarded else None
    if done and not (vouched and not _is_live(cell)):
        spots = _spread(done)
        earlier = [journal[keys[index]] for index in spots]
        if not (vouched or _is_telling(cell, earlier)):
            problem = "without a fingerprint, nothing shows that the model is that of the stopped run"
        elif not _agree(cell, _outcomes(cell, [cell.selection.items[index] for index in spots]), earlier):
            problem = "the model has changed since the stopped run"
    if problem:
        log.warning("%s: %s, so this one starts afresh.", cell.label, problem)
        journal.clear()
        return 0
    if done:
        terminal.err().print(f"{cell.label}: resuming with {len(done)} of {len(keys)} rows done.")
    return len(done)


def _is_live(cell: Cell) -> bool:
    """Whether the caller's object already holds its weights. A judge is left alone, since asking may cost."""
    model = cell.engine.model
    has_weights = last_load(model) is not None or identity.defined_in(model, "load") is Model
    return cell.engine.identity.in_memory and has_weights and not isinstance(model, Judge)


def _is_telling(cell: Cell, outcomes: Sequence[Any]) -> bool:
    """Another model may give the same labels or round numbers by chance, but not the same raw scores."""
    if not isinstance(cell.engine.model, DualEncoder | PairScorer):
        return False
    if identity.defined_in(cell.task, "agree") is not Task:  # Its outcomes hold them in a form of their own.
        return True
    scores = [{value for value in _floats(outcome) if round(value, 4) != value} for outcome in outcomes]
    return all(scores) and len(set().union(*scores)) > 1


def _floats(value: Any) -> Iterator[float]:
    if isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _floats(entry)
    elif isinstance(value, float):
        yield value


def _spread(entries: Sequence[T]) -> Sequence[T]:
    return entries[:: math.ceil(len(entries) / _SPOT_CHECKS)]


def _outcomes(cell: Cell, items: Sequence[Item]) -> list[Any]:
    found = dict(Shard(cell.task, items, cell.context).outcomes())
    return [
        str(outcome) if isinstance(outcome, Exception) else outcome for _, outcome in sorted(found.items())
    ]


def _agree(cell: Cell, some: Sequence[Any], others: Sequence[Any]) -> bool:
    return len(some) == len(others) and all(
        cell.task.agree(one, other) if isinstance(one, dict) and isinstance(other, dict) else one == other
        for one, other in zip(some, others, strict=True)
    )
