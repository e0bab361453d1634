"""`dry_run=true`: what a grid would do. Nothing is scored, and no weights are loaded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vlbench import terminal
from vlbench.cli.cell_tables import Row, print_cells, print_wrapped
from vlbench.data.fetch.presence import Folders, absent_sources
from vlbench.errors import UserError
from vlbench.interfaces.dataset import Dataset
from vlbench.plan.entries import Outline, PlannedCell, builds_lightly
from vlbench.plan.grid import Point
from vlbench.plan.planner import Plan, is_service
from vlbench.run.plan import finished_result
from vlbench.run.publish import is_fresh

_UNCHECKED = "finished?"
_UNFETCHED = "to fetch"
_STATES = {
    "to run": "to run",
    "finished": "finished",
    "to redraw": "finished but for their samples or labels",
    _UNCHECKED: "with a result that a run may keep",
    _UNFETCHED: "to run once their data is fetched",
    "skipped": "skipped",
    "failed": "that cannot run",
}


@dataclass
class _Findings:
    states: dict[int, str] = field(default_factory=dict)
    calls: dict[int, int] = field(default_factory=dict)
    images: dict[bytes, int] = field(default_factory=dict)
    """The number of distinct images of each set of rows."""
    to_read: set[int] = field(default_factory=set)
    """A hash of each image of the cells that are to run."""
    counted: set[bytes] = field(default_factory=set)
    lacking: dict[bytes, str] = field(default_factory=dict)
    remarks: dict[str, None] = field(default_factory=dict)
    weights: dict[bytes, list[str]] = field(default_factory=dict)
    folders: Folders = field(default_factory=Folders)


def preview(plan: Plan, points: Sequence[Point]) -> int:
    """Returns the exit status, which is 1 if a cell cannot run, for another reason than a download."""
    if len(points) > 1:
        terminal.err().print(f"Planning {len(points):,} cells.")
    found = _Findings()
    plan.add(points, lambda entry, outline: _inspect(plan, entry, outline, found))
    states = [entry.outcome.state if entry.outcome else found.states[entry.number] for entry in plan.entries]
    _print_table(plan.entries, states, found)
    terminal.out().print()
    for line in _summary(plan, states, found):
        print_wrapped(line)
    return int("failed" in states or set(states) == {"skipped"})


def _inspect(plan: Plan, entry: PlannedCell, outline: Outline, found: _Findings) -> None:
    config = outline.config
    light = builds_lightly(outline.wrapper)
    if light and entry.model not in found.weights:
        with plan.failing_once(entry):
            engine = plan.session.engine(config)
            downloads = list(engine.model.downloads())
            if not downloads:
                _ = engine.fingerprint  # Reading it finds a checkpoint that is not there.
        found.weights[entry.model] = downloads
    if entry.data not in found.lacking:
        found.lacking[entry.data] = _lacking(outline.dataset, found.folders)
    try:
        entry.rows = plan.rows(entry, outline)
    except UserError:
        if not found.lacking[entry.data]:
            raise
        found.states[entry.number] = _UNFETCHED
        return
    has_result = not outline.settings.overwrite and outline.output(entry).result.exists()
    state = _UNCHECKED if has_result else "to run"
    if light:
        cell = plan.cell(entry, config)
        # Its fingerprint may be a hash of the very weights that have yet to come.
        if not found.weights[entry.model]:
            result = finished_result(cell)
            state = "to run" if result is None else "finished" if is_fresh(cell, result) else "to redraw"
            if result is None:
                cost = cell.task.cost(cell.selection.items, cell.context)
                found.calls[entry.number] = cost.paid_calls
                try:
                    if cost.paid_calls and is_service(cell):
                        cell.engine.ready()
                except UserError as error:
                    entry.doubt = str(error)
                if cost.description:
                    found.remarks[f"{' / '.join(entry.names[1:])}: {cost.description}"] = None
    found.states[entry.number] = state
    if entry.data not in found.images or (state == "to run" and entry.data not in found.counted):
        items = plan.session.selection(outline.dataset, outline.settings, outline.needs_images).items
        images = {hash(image) for item in items for image in item.images}
        found.images[entry.data] = len(images)
        if state == "to run":
            found.to_read |= images
            found.counted.add(entry.data)


def _lacking(dataset: Dataset[Any], folders: Folders) -> str:
    """What `vlbench fetch` would have to get of a dataset. Empty if nothing."""
    if not dataset.sources():
        return ""
    if absent_sources(dataset):
        return f"{dataset.name} (not fetched)"
    try:
        images = dataset.image_paths()
    except UserError:  # The cell reports it.
        return ""
    absent = len(folders.absent(images))
    return f"{dataset.name} ({absent:,} of {len(images):,} photos)" if absent else ""


def _print_table(entries: Sequence[PlannedCell], states: Sequence[str], found: _Findings) -> None:
    paid = any(found.calls.values())
    rows: list[Row] = []
    for entry, state in zip(entries, states, strict=True):
        if entry.outcome:
            rows.append((*entry.names, _word(state), (entry.outcome.detail.splitlines() or [""])[-1]))
        elif state == _UNFETCHED:
            rows.append((*entry.names, state, ""))
        else:
            calls = [f"{found.calls.get(entry.number, 0):,}"] * paid
            rows.append((*entry.names, state, f"{entry.rows:,}", f"{found.images[entry.data]:,}", *calls))
    print_cells(("model", "task", "dataset", "state", "rows", "images", *["paid calls"] * paid), rows)


def _summary(plan: Plan, states: Sequence[str], found: _Findings) -> list[str]:
    counts = Counter(states)
    rows = sum(entry.rows for entry, state in zip(plan.entries, states, strict=True) if state == "to run")
    parts = ", ".join(f"{counts[state]:,} {words}" for state, words in _STATES.items() if state in counts)
    downloads = [
        *dict.fromkeys(what for weights in found.weights.values() for what in weights),
        *dict.fromkeys(filter(None, found.lacking.values())),
    ]
    unbuilt = dict.fromkeys(e.names[0] for e in plan.pending if e.model not in found.weights)
    lines = [
        *plan.remarks(),
        *found.remarks,
        f"{len(states):,} cell{'s' * (len(states) > 1)}: {parts}.",
        f"To score: {rows:,} rows, over {len(found.to_read):,} distinct images.",
        f"To download: {'; '.join(downloads) or 'nothing'}.",
        *["`vlbench fetch` with the suite's or the datasets' names gets the data."]
        * any(found.lacking.values()),
        f"Paid calls: {sum(found.calls.values()):,}.",
    ]
    if unbuilt:
        lines.append(
            f"Not built, since a wrapper without a `load` method may load its weights in its constructor: "
            f"{', '.join(unbuilt)}. Only a run can tell what it downloads or pays, and whether its results stand."
        )
    return [*lines, "This was a dry run: nothing was scored."]


def _word(state: str) -> str:
    return "cannot run" if state == "failed" else state
