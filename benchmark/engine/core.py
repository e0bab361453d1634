"""One model, loaded when first needed and called in batches that fit in memory."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from vlbench import identity
from vlbench.digests import Digests
from vlbench.engine import devices
from vlbench.engine.loader import load_images
from vlbench.errors import ImageError, UserError, failure_of
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Model, Runtime
from vlbench.interfaces.task import Json
from vlbench.legacy import LegacyScorer
from vlbench.settings import Settings
from vlbench.store import Store

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

_IMAGES_PER_BATCH = {"cpu": 32, "gpu": 128}
_TEXTS_PER_BATCH = {"cpu": 64, "gpu": 512}


class OutOfMemoryError(UserError):
    """Even a batch of one does not fit."""


class Engine:
    """`options` is the config that a new `model` was built from. Without it, `model` is the caller's object."""

    def __init__(
        self,
        model: Model,
        runtime: Runtime,
        batch_size: int | None = None,
        name: str = "",
        options: Json | None = None,
    ) -> None:
        self.model = model
        self.identity = identity.ModelIdentity(model, options)
        self.name = name or type(identity.wrapper_of(model)).__name__
        self.loaded = False
        self.load_seconds = 0.0
        self._batch_size = batch_size
        self._fitting: dict[str, int] = {}
        self._were_training: list[Any] = []
        if runtime.device != "auto":
            devices.resolve_device(runtime.device)
        earlier: Runtime | None = vars(model).get("_loaded_for")
        if earlier is not None:
            if runtime.precision != earlier.precision or runtime.device not in ("auto", earlier.device):
                raise UserError(
                    f"{self.name} is already loaded on {earlier.device} in {earlier.precision}. "
                    "Make a new object for another device or precision."
                )
            runtime = replace(runtime, device=earlier.device)
        model.runtime = runtime

    @classmethod
    def from_config(cls, model: Model, config: Json, built: bool = False) -> Engine:
        """`built` says that `model` has just been built from `config`, and is no object of the caller's."""
        settings = Settings.from_config(config)
        runtime = Runtime(settings.devices[0], settings.precision, settings.cache_dir)
        name = config["model"].get("name")
        if name is None and isinstance(model, LegacyScorer):
            name = model.name
        options = config["model"] if built else None
        return cls(model, runtime, settings.batch_size, "" if name is None else str(name), options)

    @property
    def runtime(self) -> Runtime:
        return self.model.runtime

    @property
    def fingerprint(self) -> str | None:
        return self.identity.fingerprint

    @cached_property
    def store(self) -> Store:
        """The model's cache. Without a fingerprint or a `cache_dir`, it lasts only as long as this engine."""
        return self.identity.store(self.name)

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.runtime.cache_dir)

    def ready(self) -> Any:
        """The model, with its weights loaded."""
        if not self.loaded:
            start = time.perf_counter()
            if self.runtime.device == "auto":
                device = devices.resolve_device("auto") if self.model.uses_device else "cpu"
                self.model.runtime = replace(self.runtime, device=device)
            with failure_of(f"{self.name}.load"), devices.on_device(self.runtime.device):
                self.model.load()
            if self._loads_itself:
                vars(self.model)["_loaded_for"] = self.runtime
            self._were_training = devices.leave_training(self.model, identity.wrapper_of(self.model))
            self.loaded = True
            self.load_seconds += time.perf_counter() - start
        return self.model

    def close(self) -> None:
        """Give a model that was being trained back as it came."""
        for module in self._were_training:
            module.training = True
        self.identity.remember()

    @property
    def _loads_itself(self) -> bool:
        return identity.defined_in(self.model, "load") is not Model

    def batch_size(self, method: str) -> int:
        self.ready()
        if method in self._fitting:
            return self._fitting[method]
        kind = "cpu" if self.runtime.device == "cpu" else "gpu"
        if method == "encode_texts":
            wanted = getattr(self.model, "default_text_batch_size", None) or _TEXTS_PER_BATCH[kind]
        else:
            wanted = self.model.default_batch_size or _IMAGES_PER_BATCH[kind]
        return self._batch_size or wanted

    def map_batches(
        self, inputs: Iterable[T], run: Callable[[list[T]], Sequence[R]], method: str
    ) -> Iterator[list[tuple[T, R]]]:
        """Call `run`, which calls the wrapper's `method`, on batches. One that runs out of memory is halved."""
        waiting = iter(inputs)
        batch: list[T] = []
        while True:
            size = self.batch_size(method)
            batch += islice(waiting, max(0, size - len(batch)))
            if not batch:
                return
            some = batch[:size]
            try:
                results = self.call(lambda some=some: run(some), method)  # type: ignore[misc]
            except OutOfMemoryError:
                if len(some) == 1:
                    raise
                results = None
            if results is None:  # Out here the traceback, and the tensors that it holds, are gone.
                self._fitting[method] = len(some) // 2
                log.warning("Out of memory with a batch of %d; going on with %d.", len(some), len(some) // 2)
                devices.release_memory()
                continue
            if len(results) != len(some):
                raise UserError(
                    f"{self.name}.{method} returned {len(results)} results for {len(some)} inputs. "
                    "It must return one for each."
                )
            del batch[:size]
            yield list(zip(some, results, strict=True))

    def call(self, action: Callable[[], R], method: str) -> R:
        """Run code that calls the wrapper's `method`."""
        self.ready()
        with failure_of(f"{self.name}.{method}"), devices.inference(self.runtime, not self._loads_itself):
            try:
                return action()
            except Exception as error:
                if not devices.is_out_of_memory(error):
                    raise
                raise OutOfMemoryError(
                    f"{self.name}.{method} runs out of memory on a single input. "
                    "Try precision=bf16 or a larger device."
                ) from error

    def map_images(
        self, refs: Sequence[ImageRef], run: Callable[[list[Any], list[int]], Sequence[R]], method: str
    ) -> Iterator[tuple[int, R | ImageError]]:
        """`run(prepared images, their indices)` over batches, with the next batch being decoded meanwhile."""
        if not refs:
            return
        unreadable: list[tuple[int, ImageError]] = []

        def readable() -> Iterator[tuple[int, Any]]:
            images = load_images(refs, self._preparer(method), self.runtime.device, self.batch_size(method))
            for index, image in enumerate(images):
                if isinstance(image, ImageError):
                    unreadable.append((index, image))
                else:
                    yield index, image

        def run_batch(batch: list[tuple[int, Any]]) -> Sequence[R]:
            return run([image for _, image in batch], [index for index, _ in batch])

        for done in self.map_batches(readable(), run_batch, method):
            yield from ((index, result) for (index, _), result in done)
            done.clear()
            yield from unreadable
            unreadable.clear()
        yield from unreadable

    def _preparer(self, method: str) -> Callable[[Any], Any]:
        # A subclass that overrides only the scoring method expects Pillow images, as the interface promises.
        preparing, scoring = (identity.defined_in(self.model, name) for name in ("prepare_image", method))
        if preparing is not scoring and issubclass(scoring, preparing):
            return lambda image: image

        def prepare(image: Any) -> Any:
            with failure_of(f"{self.name}.prepare_image"):
                return self.model.prepare_image(image)

        return prepare
