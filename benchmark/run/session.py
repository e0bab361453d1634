"""What the cells of a sweep share: the loaded model, and the other ranks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vlbench.config import build_model
from vlbench.engine import devices
from vlbench.engine.core import Engine
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Json
from vlbench.settings import Settings

if TYPE_CHECKING:
    from vlbench.run.ranks import Team


class Session:
    """`model`, if given, stands in for the config's. `team` is given under torchrun."""

    def __init__(self, model: Model | None = None, team: Team | None = None) -> None:
        self.model = model
        self._team = team
        self._engine: Engine | None = None
        self._engine_for: object = None

    def engine(self, config: Json) -> Engine:
        """The last cell's engine if the model is the same. Only one model is in memory at a time."""
        if self._team is not None:
            config = self._team.own_config(config)
        settings = Settings.from_config(config)
        wanted = (
            config["model"],
            settings.devices,
            settings.precision,
            settings.batch_size,
            settings.cache_dir,
        )
        if self._engine is None or wanted != self._engine_for:
            if self._engine is not None:
                self._engine = None
                devices.release_memory()
            device = settings.devices[0]
            with devices.on_device(device if device == "auto" else devices.resolve_device(device)):
                model = build_model(config) if self.model is None else self.model
            self._engine, self._engine_for = Engine.from_config(model, config, self.model is None), wanted
        return self._engine

    def team(self, settings: Settings) -> Team | None:
        """The other ranks, started if need be. None where the run is not sharded."""
        if self._team is not None and not self._team.fits(settings.devices):
            self._team.close()
            self._team = None
        if self._team is None and len(settings.devices) > 1:
            from vlbench.run.ranks import Team

            self._team = Team.start(settings.devices)
        return self._team

    def close(self, status: int = 0) -> None:
        if self._engine is not None:
            self._engine.close()
        if self._team is not None:
            self._team.close(status)
        self._engine = self._team = None
