"""A grid's plan: each cell named and checked, and the finished ones marked, before anything is scored."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from vlbench import terminal
from vlbench.config import catalog
from vlbench.config.building import arguments_of, target_of
from vlbench.config.composer import Composer, Draft
from vlbench.config.settings import Settings
from vlbench.config.suites import Suite
from vlbench.errors import ImageError, MismatchError, UserError
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Config
from vlbench.plan.claims import Claims
from vlbench.plan.entries import Outline, PlannedCell, is_built_in
from vlbench.plan.grid import LOADING_KEYS, Point
from vlbench.plan.names import Names
from vlbench.run.cell import Cell
from vlbench.run.plan import finished_result, plan_cell, plan_data
from vlbench.run.publish import is_fresh
from vlbench.run.session import Session
from vlbench.run.status import CellNames, CellStatus
from vlbench.storage.cache import key_of


class Plan:
    def __init__(
        self, composer: Composer, session: Session, names: Names, suites: Sequence[Suite], claims: Claims
    ) -> None:
        self.composer, self.session, self.suites = composer, session, suites
        self.entries: list[PlannedCell] = []
        self._rows: dict[tuple[bytes, bool], int | UserError] = {}
        self.narrowed: dict[str, set[str]] = {}
        """For each `task.KEY` that some of the tasks lack, the tasks that have it."""
        self.unchecked = 0
        """How many pending cells have a result that only their wrapper can vouch for."""
        self._names, self._claims = names, claims
        self._checked: set[tuple[bytes, str]] = set()
        self._broken: dict[bytes, UserError] = {}

    @property
    def pending(self) -> list[PlannedCell]:
        return [entry for entry in self.entries if entry.outcome is None]

    def add(
        self, points: Sequence[Point], inspect: Callable[[PlannedCell, Outline], None] | None, first: int = 0
    ) -> None:
        """Name the cells, from number `first`. `inspect` looks further at each one that is in order so far."""
        seen: set[bytes] = set()
        taken: dict[str, set[str]] = {}
        with terminal.progress("Planning", len(points)) as advance:
            for point in points:
                advance(1)
                entry = PlannedCell(first + len(self.entries), point, _chosen(point))
                try:
                    draft = point.draft(self.composer)
                    entry.names = (*(str(draft.choices.get(group)) for group in catalog.GROUPS),)  # type: ignore[assignment]
                    self._note_task_keys(point, draft, taken)
                    # Overlapping suites, and options that a task lacks, give the same cell again.
                    key = key_of(repr((entry.names, sorted(filter(_sets_value, draft.lines)), point.values)))
                    if key in seen:
                        continue
                    seen.add(key)
                    config = point.config(self.composer, entry.number, draft)
                    outline = self._outline(entry, draft, config)
                    if inspect is not None:
                        inspect(entry, outline)
                except Exception as error:
                    entry.outcome = CellStatus.of_error(entry.names, error)
                self.entries.append(entry)
        self.narrowed = {key: taken.get(key, set()) for key in self.narrowed}

    def inspector(
        self, may_build: Callable[[Any], bool], here: bool
    ) -> Callable[[PlannedCell, Outline], None]:
        """Finds missing data and, of the wrappers that it `may_build`, missing weights or keys and finished cells.

        Unless the cells run `here`, what is missing may be there for their jobs.
        """

        def inspect(entry: PlannedCell, outline: Outline) -> None:
            build = may_build(outline.wrapper)
            try:
                entry.rows = self.rows(entry, outline)
                if build:
                    self._ask_model(entry, outline)
                elif not outline.settings.overwrite:
                    self.unchecked += outline.output(entry).result.exists()
            except UserError as error:
                # Only the object knows for sure whether it reads photos.
                if isinstance(error, MismatchError) or (
                    here and (build or not isinstance(error, ImageError))
                ):
                    raise
                entry.doubt = str(error)

        return inspect

    def rows(self, entry: PlannedCell, outline: Outline) -> int:
        """How many would be scored, or the error that a run would meet. Each dataset is looked at once."""
        key = (entry.data, outline.needs_images)
        if key not in self._rows:
            try:
                self._rows[key] = len(self.session.selection(outline.dataset, outline.settings, key[1]).items)
            except UserError as error:
                self._rows[key] = _bare(error)
        if isinstance(found := self._rows[key], UserError):
            raise _bare(found)
        return found

    def remarks(self) -> list[str]:
        """What the plan has found. Cells with one problem share a line."""
        lines = [
            f"{key} applies to {', '.join(sorted(tasks))}; the other tasks have no such option."
            for key, tasks in self.narrowed.items()
        ]
        problems: dict[tuple[str, str], list[PlannedCell]] = {}
        for entry in self.entries:
            if entry.outcome is None and entry.doubt:
                problems.setdefault(("may fail", entry.doubt), []).append(entry)
            elif entry.outcome is not None and entry.outcome.headline is None:
                problems.setdefault((entry.outcome.state, entry.outcome.detail), []).append(entry)
        for (state, detail), (first, *others) in problems.items():
            more = f" and {len(others):,} more" if others else ""
            lines.append(f"{' / '.join(first.names)}{more} {state.replace('failed', 'cannot run')}: {detail}")
        return lines

    def config(self, entry: PlannedCell) -> Config:
        return entry.point.config(self.composer, entry.number)

    @contextmanager
    def failing_once(self, entry: PlannedCell) -> Iterator[None]:
        """What fails here fails for all the model's cells, which need not each wait for it."""
        if entry.model in self._broken:
            raise _bare(self._broken[entry.model])
        try:
            yield
        except UserError as error:
            self._broken[entry.model] = _bare(error)
            raise

    def cell(self, entry: PlannedCell, config: Config) -> Cell:
        """Builds the model's wrapper, unless it is the last cell's."""
        with self.failing_once(entry):
            name = self.session.engine(config).name
        if not entry.named:
            suffix = self._names.of_model(entry.point.draft(self.composer), config, name)
            entry.suffixes, entry.named = (suffix, entry.suffixes[1]), True
        cell = plan_cell(
            config,
            self.session,
            model_suffix=entry.suffixes[0],
            dataset_suffix=entry.suffixes[1],
            suites=self.suites,
        )
        entry.names = (cell.model_name, cell.task.name, cell.dataset.name)
        self._claims.add(cell.output.result, str(entry.number))
        return cell

    def reused(self, entry: PlannedCell, cell: Cell, alone: bool = False) -> CellStatus | None:
        """The cell's stored result, if nothing is left to do for it."""
        result = finished_result(cell)
        if result is None or not is_fresh(cell, result):
            return None
        return CellStatus.of_result(entry.names, cell.output.result, result, True, alone)

    def _outline(self, entry: PlannedCell, draft: Draft, config: Config) -> Outline:
        wrapper = target_of("model", config["model"])
        name = config["model"].get("name")
        if name is None and isinstance(wrapper, type) and issubclass(wrapper, Model):
            name = wrapper.__name__
        entry.named = name is not None
        name = str(name) if entry.named else None
        entry.suffixes = (self._names.of_model(draft, config, name), self._names.of_dataset(draft))
        entry.names = (
            (name or entry.names[0]) + entry.suffixes[0],
            entry.names[1],
            entry.names[2] + entry.suffixes[1],
        )
        entry.model = key_of(repr([config.get(key) for key in LOADING_KEYS]))
        entry.data = key_of(repr([config[key] for key in ("dataset", "max_items", "on_missing")]))
        dataset = self.session.dataset(config, entry.suffixes[1])
        entry.names = (*entry.names[:2], dataset.name)
        task, _ = plan_data(config, self.session, dataset=dataset)
        entry.names = (entry.names[0], task.name, dataset.name)
        outline = Outline(config, Settings.from_config(config), task, dataset, wrapper)
        arguments_of("model", config["model"])
        if entry.named:
            self._claims.add(outline.output(entry).result, str(entry.number))
        return outline

    def _ask_model(self, entry: PlannedCell, outline: Outline) -> None:
        """Of the cells without a result, one for each model and task is enough."""
        has_result = not outline.settings.overwrite and outline.output(entry).result.exists()
        if not has_result and (entry.model, entry.names[1]) in self._checked:
            return
        cell = self.cell(entry, outline.config)
        with self.failing_once(entry):
            _ = cell.engine.fingerprint  # Reading it finds a checkpoint that is not there.
        entry.outcome = self.reused(entry, cell)
        if (
            entry.outcome is None
            and is_service(cell)
            and cell.task.cost(cell.selection.items, cell.context).paid_calls
        ):
            cell.engine.ready()
        self._checked.add((entry.model, entry.names[1]))

    def _note_task_keys(self, point: Point, draft: Draft, taken: dict[str, set[str]]) -> None:
        for given, applied in zip(point.overrides, draft.overrides, strict=True):
            if applied is None:
                self.narrowed.setdefault(given.key_or_group, set())
            elif given.key_or_group.startswith("task."):
                taken.setdefault(given.key_or_group, set()).add(str(draft.choices.get("task")))


def is_service(cell: Cell) -> bool:
    """Whether loading the model only makes one of our API clients, which finds a key that is absent."""
    return is_built_in(type(cell.engine.model)) and not cell.engine.model.uses_device


def _bare(error: UserError) -> UserError:
    """Without the traceback, which would keep a model or a dataset in memory."""
    kind = next(kind for kind in (ImageError, MismatchError, UserError) if isinstance(error, kind))
    return kind(str(error)) if os.environ.get("HYDRA_FULL_ERROR") != "1" else error


def _chosen(point: Point) -> CellNames:
    """For a cell whose config cannot be composed."""
    values = {override.key_or_group: str(override.value()) for override in point.overrides}
    return values.get("model", "-"), values.get("task", "-"), values.get("dataset", "-")


def _sets_value(line: str) -> bool:
    return line.partition("=")[0] not in catalog.GROUPS
