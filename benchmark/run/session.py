"""What the cells of a sweep, or the calls of an `Evaluator`, share: the model, the data and the other ranks."""

from collections.abc import Sequence
from typing import Any, Protocol

from vlbench.config.building import build_dataset
from vlbench.config.settings import Settings
from vlbench.distributed.shards import Scoring, Shard
from vlbench.engine.core import Engine
from vlbench.interfaces.dataset import Dataset, Item
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Config
from vlbench.run.cell import Cell
from vlbench.run.engines import EngineSlot
from vlbench.run.selection import Selection, select

_MOST_ROWS_KEPT = 300_000


class Ranks(Protocol):
    """Processes that score a cell together."""

    def fits(self, devices: tuple[str, ...]) -> bool: ...
    def own_config(self, config: Config) -> Config: ...
    def shard(self, cell: Cell, items: Sequence[Item], model: Model | None) -> Scoring: ...
    def close(self, status: int = 0) -> None: ...


class Session:
    """`model`, if given, stands in for the config's. `team` is given where the ranks already run.

    Datasets are read once, up to `rows_kept` rows in all.
    """

    def __init__(
        self, model: Model | None = None, team: Ranks | None = None, rows_kept: float = _MOST_ROWS_KEPT
    ) -> None:
        self.team = team
        self._slot = EngineSlot(model)
        self._rows_kept = rows_kept
        self._datasets: dict[str, Dataset[Any]] = {}
        self._selections: dict[int, tuple[Dataset[Any], dict[object, Selection]]] = {}

    @property
    def model(self) -> Model | None:
        return self._slot.model

    def use(self, model: Model | None) -> None:
        """Give the present model back, and go on with another."""
        self._slot.close()
        self._slot.model = model

    def engine(self, config: Config) -> Engine:
        return self._slot.engine(config if self.team is None else self.team.own_config(config))

    def dataset(self, config: Config, suffix: str = "") -> Dataset[Any]:
        key = repr((config["dataset"], suffix))
        if key not in self._datasets:
            self._datasets[key] = dataset = build_dataset(config)
            dataset.name += suffix
        return self._datasets[key]

    def selection(self, dataset: Dataset[Any], settings: Settings, needs_images: bool) -> Selection:
        key = (settings.max_items, settings.skip_missing, needs_images)
        if id(dataset) not in self._selections:
            self._make_room()
        _, selections = self._selections.setdefault(id(dataset), (dataset, {}))
        if key not in selections:
            selections[key] = select(dataset, settings, needs_images)
        return selections[key]

    def shard(self, cell: Cell, items: Sequence[Item]) -> Scoring:
        """`items`, to be scored here, or with the other ranks, which are started if need be."""
        devices = cell.settings.devices
        if items and self.team is not None and not self.team.fits(devices):
            self.team.close()
            self.team = None
        if items and self.team is None and len(devices) > 1:
            from vlbench.distributed.pool import Team

            self.team = Team.start(devices)
        if items and self.team is not None:
            return self.team.shard(cell, items, self.model)
        return Shard(cell.task, items, cell.context)

    def close(self, status: int = 0) -> None:
        self._slot.close()
        if self.team is not None:
            self.team.close(status)
        self.team = None

    def _make_room(self) -> None:
        """The latest go first: a sweep comes back to its datasets in the same order."""
        # A dataset object may hold all its rows, and not only those selected.
        while sum(s.listed for _, kept in self._selections.values() for s in kept.values()) > self._rows_kept:
            _, (dataset, _) = self._selections.popitem()
            self._datasets = {key: other for key, other in self._datasets.items() if other is not dataset}
