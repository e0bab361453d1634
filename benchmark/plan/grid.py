"""Expanding overrides and suites into cells, in an order that loads each model once."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override

from vlbench.config import catalog
from vlbench.config.composer import Composer, Draft
from vlbench.config.overrides import AbsentKeyError, Axis, typed, with_value
from vlbench.config.secrets import without_secrets
from vlbench.config.suites import Suite, find_suite
from vlbench.errors import UserError
from vlbench.interfaces.task import Config, Json

LOADING_KEYS = (
    "model",
    "precision",
    "device",
    "devices",
    "batch_size",
    "cache_dir",
    "workers",
    "image_memory",
)
"""A change in one of these loads the model again."""


@dataclass(frozen=True, slots=True)
class Point:
    """What sets one cell apart. Its config is composed when needed, so that a large grid takes no memory."""

    overrides: tuple[Override, ...]
    values: Json
    """Config keys with dots, set to Python values: a suite's options for a dataset."""
    swept: tuple[str, ...]
    suite: str | None = None

    def draft(self, composer: Composer) -> Draft:
        """An option of a task applies to the tasks that have it. See `Grid.refuse_unused_options`."""
        return composer.draft(self.overrides, self.values, optional="task")

    def config(self, composer: Composer, number: int = 0, draft: Draft | None = None) -> Config:
        """The resolved config, with the swept values among its labels."""
        draft = draft or self.draft(composer)
        config = composer.resolve(draft, number)
        swept = {
            key: _label(key, _select(config, key, override.value()))
            for override in draft.overrides
            if override and (key := override.key_or_group) in self.swept and _is_label(key)
        }
        if swept and isinstance(config.get("labels"), dict | None):
            config["labels"] = swept | (config.get("labels") or {})
        return Config(config | {"suite": self.suite})


class Grid:
    """The product of the axes. `suite=` stands for its datasets, each with its task unless `task=` is given."""

    def __init__(self, composer: Composer, axes: Sequence[Axis], suites: Sequence[str] = ()) -> None:
        self.composer = composer
        # As in Hydra, the last mention of a key counts, in the place of the first.
        by_key = {_identity(index, axis): axis for index, axis in enumerate(axes)}
        named = [axis for axis in by_key.values() if axis.key == "suite"]
        self.axes = [axis for axis in by_key.values() if axis.key != "suite"]
        self.suites = [
            find_suite(name, composer.config_dirs) for name in (_names(named[-1]) if named else suites)
        ]
        self.swept = tuple(axis.key for axis in self.axes if axis.swept)
        for axis in self.axes:
            if axis.swept and axis.key in ("output_dir", "dry_run", "report", "job_per"):
                raise UserError(
                    f"A sweep has one {axis.key}. Its cells are told apart by their folders' names."
                )
            if axis.swept and axis.values[0].is_hydra_override():
                raise UserError(f"Hydra's own settings, such as {axis.key}, cannot be swept.")

    def points(self, sample: bool = False) -> list[Point]:
        """For a `sample`, an interval stands at its start."""
        for axis in self.axes:
            if axis.continuous and not sample:
                raise UserError(
                    f"{axis.argument} has no end of values. List them, use range(...), or choose a hydra/sweeper "
                    "that draws from an interval."
                )
        choosing = [axis for axis in self.axes if axis.key in ("task", "dataset") and _is_choice(axis)]
        axes = [_discrete(axis) for axis in self.axes if not (self.suites and axis in choosing)]
        data = list(self._data({axis.key: axis.values for axis in choosing})) if self.suites else [_ANY_DATA]
        loading = [axis for axis in axes if loads(axis)]
        others = [axis for axis in axes if not loads(axis)]
        return [
            Point((*first, *cell.overrides, *last), cell.values, self.swept, cell.suite)
            for first in product(*(axis.values for axis in loading))
            for cell in data
            for last in product(*(axis.values for axis in others))
        ]

    def refuse_unused_options(self) -> None:
        """A `task.KEY` may be absent from some of the tasks, but not from all."""
        unused = {axis.key for axis in self.axes if axis.key.startswith("task.")}
        options: Json | None = None
        for point in self.points(sample=True) if unused else ():
            with suppress(UserError):  # The plan reports it for this cell.
                draft = point.draft(self.composer)
                unused -= {override.key_or_group for override in draft.overrides if override}
                options = draft.config["task"]
            if not unused:
                return
        if options is not None:
            raise AbsentKeyError(min(unused), options)

    def _data(self, chosen: dict[str, tuple[Override, ...]]) -> Iterator[Point]:
        typed_keys = {axis.key for axis in self.axes}
        for suite in self.suites:
            for cell in suite.cells:
                values = {key: value for key, value in cell.options.items() if key not in typed_keys}
                dataset = self.composer.choice("dataset", cell.dataset)
                for task in chosen.get("task") or [self.composer.choice("task", cell.task)]:
                    yield Point((task, dataset), values, (), suite_reference(suite))
        for dataset in chosen.get("dataset", ()):
            for tasks in product(*(values for key, values in chosen.items() if key == "task")):
                yield Point((*tasks, dataset), {}, ())


_ANY_DATA = Point((), {}, ())


def loads(axis: Axis) -> bool:
    return axis.key.split(".")[0] in LOADING_KEYS


def suite_reference(suite: Suite) -> str:
    """What finds the suite again: the name of a built-in one, and the path of any other."""
    return suite.name if suite.path.parent.parent == catalog.built_in_folder() else str(suite.path)


def _discrete(axis: Axis) -> Axis:
    interval = axis.values[0].value()
    if not isinstance(interval, IntervalSweep):
        return axis
    return replace(axis, values=(with_value(axis.values[0], interval.start),))


def _is_choice(axis: Axis) -> bool:
    return isinstance(axis.values[0].value(), str)


def _identity(index: int, axis: Axis) -> object:
    """Overrides with dicts add up, so each of them counts."""
    first = axis.values[0]
    return index if isinstance(first.value(), dict) and not axis.swept else first.get_key_element()


def _names(axis: Axis) -> list[str]:
    names: list[str] = []
    for override in axis.values:
        value = override.value()
        if isinstance(value, list):
            names += map(str, value)
        elif value is not None and not override.is_delete():
            names.append(value if isinstance(value, str) else typed(override))
    return names


def _is_label(key: str) -> bool:
    """A result's model, task and dataset are named already."""
    return key not in (*catalog.GROUPS, "model.name", "dataset.name") and key.split(".")[0] != "labels"


def _select(config: Json, key: str, otherwise: Any) -> Any:
    node: Any = config
    for part in key.split("."):
        if not isinstance(node, dict) or part not in node:
            return otherwise
        node = node[part]
    return otherwise if isinstance(node, dict) and isinstance(otherwise, str) else node


def _label(key: str, value: Any) -> Any:
    value = without_secrets(value, key)
    if isinstance(value, dict | list) or (isinstance(value, float) and not abs(value) < float("inf")):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value
