"""What the cells of a sweep, or the calls of an `Evaluator`, share: the model, the data and the other ranks."""

from collections.abc import Sequence
from typing import Any, Protocol

from vlbench.config.building import build_dataset, build_task
from vlbench.config.settings import Settings, control_of
from vlbench.distributed.shards import Scoring, Shard
from vlbench.engine.core import Engine
from vlbench.engine.slot import EngineSlot
from vlbench.errors import Failures, MismatchError
from vlbench.interfaces.dataset import Dataset, Item
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Config, Task
from vlbench.plan.cells import Cell, CellRequest
from vlbench.plan.selection import Selection, select_rows, under_control

_MOST_ROWS_KEPT = 300_000


class Ranks(Protocol):
    """Processes that score a cell together."""

    def fits(self, devices: tuple[str, ...]) -> bool: ...
    def own_config(self, config: Config) -> Config: ...
    def shard(self, cell: Cell, task: Task[Any], items: Sequence[Item]) -> Scoring: ...
    def close(self, status: int = 0) -> None: ...


class Session:
    """Builds models and datasets when they are first needed, and keeps them for the cells that follow.

    Args:
        ranks: The other processes, if they already run. Otherwise they are started when a cell needs them.
        rows_kept: Each dataset is read once, as long as all of them together have no more rows than this.
    """

    def __init__(self, ranks: Ranks | None = None, rows_kept: float = _MOST_ROWS_KEPT) -> None:
        self.ranks = ranks
        self.slot = EngineSlot()
        self._rows_kept = rows_kept
        self._datasets: dict[str, Dataset[Any]] = {}
        self._selections: dict[int, tuple[Dataset[Any], dict[object, Selection]]] = {}
        self._failures = Failures()

    def engine(self, config: Config, model: Model | None = None) -> Engine:
        return self.slot.engine(config if self.ranks is None else self.ranks.own_config(config), model)

    def task_and_dataset(self, request: CellRequest) -> tuple[Task[Any], Dataset[Any]]:
        """Build both, and check that they fit each other. No rows are read."""
        task = build_task(request.config) if request.task is None else request.task
        dataset = self._dataset(request) if request.dataset is None else request.dataset
        if dataset.kind != task.data_kind:
            raise MismatchError(
                f"The dataset {dataset.name} holds {dataset.kind} data, and the task {task.name} needs "
                f"{task.data_kind} data. `vlbench list` shows the datasets."
            )
        if (control := control_of(request.config)) and task.takes_controls is not True:
            raise MismatchError(
                f"control={control} is for the tasks that match captions to photos, and {task.name} is not one."
            )
        return task, dataset

    def selection(self, dataset: Dataset[Any], settings: Settings, needs_images: bool) -> Selection:
        if settings.control and not needs_images:
            raise MismatchError(
                f"A blind model reads no photos, so control={settings.control} would not change its score."
            )
        key = (settings.max_items, settings.skip_missing, needs_images)
        if id(dataset) not in self._selections:
            self._make_room()
        _, selections = self._selections.setdefault(id(dataset), (dataset, {}))
        if key not in selections:
            with self._failures.remembered((id(dataset), key)):
                selections[key] = select_rows(dataset, settings, needs_images)
        if not settings.control:
            return selections[key]
        if (controlled := (key, settings.control, settings.seed)) not in selections:
            selections[controlled] = under_control(selections[key], settings)
        return selections[controlled]

    def shard(self, cell: Cell, task: Task[Any], items: Sequence[Item]) -> Scoring:
        """Return the scoring of `items`, by this process alone or with the other ranks."""
        devices = cell.settings.devices
        if items and self.ranks is not None and not self.ranks.fits(devices):
            self.ranks.close()
            self.ranks = None
        if items and self.ranks is None and len(devices) > 1:
            from vlbench.distributed.pool import WorkerPool

            self.ranks = WorkerPool.start(devices)
        if items and self.ranks is not None:
            return self.ranks.shard(cell, task, items)
        return Shard(task, items, cell.context)

    def close(self, status: int = 0) -> None:
        self.slot.close()
        if self.ranks is not None:
            self.ranks.close(status)
        self.ranks = None

    def _dataset(self, request: CellRequest) -> Dataset[Any]:
        key = repr((request.config["dataset"], request.suffixes.dataset))
        if key not in self._datasets:
            self._datasets[key] = dataset = build_dataset(request.config)
            dataset.name += request.suffixes.dataset
        return self._datasets[key]

    def _make_room(self) -> None:
        """Forget the latest datasets first, since a sweep comes back to its datasets in the same order."""
        # A dataset object may hold all its rows, and not only those selected.
        while sum(s.listed for _, kept in self._selections.values() for s in kept.values()) > self._rows_kept:
            _, (dataset, _) = self._selections.popitem()
            self._datasets = {key: other for key, other in self._datasets.items() if other is not dataset}
            self._failures = Failures()  # They go by a dataset's id, which another object may now get.
