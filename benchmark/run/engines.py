"""The one model that a process holds at a time."""

import weakref

from vlbench.config.building import build_model
from vlbench.config.settings import Settings
from vlbench.engine import devices
from vlbench.engine.core import Engine
from vlbench.engine.prepared import PreparedImages
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Config


class EngineSlot:
    """`model`, if set, is the caller's object, and stands in for the config's."""

    def __init__(self, model: Model | None = None) -> None:
        self.model = model
        self._engine: Engine | None = None
        self._engine_for: object = None
        self._prepared = PreparedImages()

    def engine(self, config: Config) -> Engine:
        """The last cell's engine if the model is the same, and otherwise a new one in its place."""
        settings = Settings.from_config(config)
        wanted = (
            config["model"],
            settings.devices,
            settings.precision,
            settings.batch_size,
            settings.cache_dir,
            settings.workers,
            settings.image_memory,
        )
        if self._engine is None or wanted != self._engine_for:
            self._free()
            device = settings.devices[0]
            if (
                settings.workers is None and len(settings.devices) > 1
            ):  # The ranks share this machine's cores.
                config = Config(config | {"workers": max(1, devices.cores() // len(settings.devices))})
            with devices.on_device(device if device == "auto" else devices.resolve_device(device)):
                model = build_model(config) if self.model is None else self.model
            self._engine = Engine.from_config(model, config, self.model is None, self._prepared)
            self._engine_for = wanted
        return self._engine

    def close(self) -> None:
        if self._engine is not None:
            self._engine.close()
        self._engine = None

    def _free(self) -> None:
        """Close the engine, and see that its weights are gone before the next model's come."""
        if self._engine is None or self.model is not None:
            return self.close()
        # A user's constructor may have loaded weights.
        has_weights = self._engine.loaded or not self._engine.identity.built_in
        on_gpu, model = self._engine.runtime.device not in ("cpu", "auto"), weakref.ref(self._engine.model)
        self.close()
        if has_weights and (on_gpu or model() is not None):  # Collecting takes tenths of a second.
            devices.release_memory()
