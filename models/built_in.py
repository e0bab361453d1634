"""What the built-in wrappers with weights share: their identity, and shortcuts that prove themselves."""

from __future__ import annotations

import gc
import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from vlbench.engine.devices import is_out_of_memory
from vlbench.interfaces.declarations import built_in, is_built_in, overridable
from vlbench.interfaces.model import Model
from vlbench.state import state_of
from vlbench.weights import Checkpoint, fingerprint_of

if TYPE_CHECKING:
    from PIL.Image import Image

log = logging.getLogger(__name__)

PROBE_CAPTIONS = ("a red cup", "a red cup on the left of two blue plates.")
# The largest difference, as a share of the largest value, that rounding explains.
_TOLERANCE = {"fp32": 1e-4, "fp16": 2e-2, "bf16": 1e-1}


@built_in
class BuiltIn(Model):
    """A subclass keeps each constructor option in the attribute of its name, and all else in cached properties.

    Setting an option then gives the model that the constructor would have given.
    """

    shortcuts = True

    def _identity(self) -> tuple[Any, ...]:
        """The checkpoints, and the options that change the scores."""
        raise NotImplementedError

    def _former_identity(self) -> tuple[Any, ...]:
        return self._identity()

    @overridable
    def fingerprint(self) -> str:
        parts = _named(self._identity(), lambda checkpoint: checkpoint.digest)
        return fingerprint_of(self.runtime, *parts, *(() if self.shortcuts else ("no shortcuts",)))

    @property
    def former_fingerprint(self) -> str:
        """The fingerprint of these weights in results that name a repository's content by its commit."""
        parts = _named(self._former_identity(), lambda checkpoint: checkpoint.former_digest)
        return fingerprint_of(self.runtime, *parts)

    def checkpoints(self) -> dict[str, str | None]:
        used = [part for part in self._identity() if isinstance(part, Checkpoint)]
        return {name: commit for checkpoint in used for name, commit in checkpoint.commits().items()}

    def notes(self) -> list[str]:
        return list(self._load_notes)

    @cached_property
    def _load_notes(self) -> list[str]:
        return []

    def _proves(self, what: str, fast: Callable[[], Any], plain: Callable[[], Any], scale: float = 0) -> bool:
        """Whether to take a shortcut: it is allowed, and gives what the library's own code gives on a probe.

        The difference is measured against the largest value, or against `scale` if that is larger.
        """
        import torch

        if not self.shortcuts:
            return False
        with torch.no_grad():
            expected = torch.as_tensor(plain()).cpu().float()
            try:
                found = torch.as_tensor(fast()).cpu().float()
                gap = (found - expected).abs().max() if found.shape == expected.shape else torch.inf
                if gap <= _TOLERANCE[self.runtime.precision] * max(scale, float(expected.abs().max())):
                    return True
            except Exception as error:  # A shortcut reaches into the library, whose insides may have changed.
                if is_out_of_memory(error):
                    raise
                log.debug("The shortcut for %s failed.", what, exc_info=True)
        self._load_notes.append(
            f"The shortcut for {what} did not give the library's own result, so the library's slower code ran."
        )
        return False

    def __setattr__(self, name: str, value: Any) -> None:
        state = vars(self)
        wrapper, options, derived = _members(type(self))  # type: ignore[arg-type]
        if name in options and all(option in state for option in options):
            fresh = vars(wrapper(**{**{option: state[option] for option in options}, name: value}))
            if fresh[name] != state[name]:
                for stale in (*derived, "_loaded_for"):
                    state.pop(stale, None)
                state.update(fresh)
            return
        # A new run gives a runtime; the one under way only settles its device.
        if name == "runtime" and not (self.runtime.device == "auto" != value.device) and self._is_unloaded():
            for stale in derived:  # Its files may have been saved over since an earlier run hashed them.
                state.pop(stale, None)
        super().__setattr__(name, value)

    def _is_unloaded(self) -> bool:
        held = None if "_loaded_for" in vars(self) else state_of(self)
        return held is not None and not held.has_weights


def probe_image(width: int = 131, height: int = 98) -> Image:
    import numpy as np
    from PIL import Image

    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


@contextmanager
def loading() -> Iterator[None]:
    """The libraries make millions of lasting objects on import, which the collector would search many times."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _named(parts: Any, name_of: Callable[[Checkpoint], str]) -> Any:
    if isinstance(parts, tuple):
        return tuple(_named(part, name_of) for part in parts)
    return name_of(parts) if isinstance(parts, Checkpoint) else parts


@cache
def _members(cls: type) -> tuple[type, list[str], list[str]]:
    """The built-in wrapper that `cls` is or extends, its options, and what is computed from them."""
    wrapper = next(base for base in cls.__mro__ if is_built_in(base))
    members = [member for base in cls.__mro__ for member in vars(base).items()]
    derived = [name for name, member in members if isinstance(member, cached_property)]
    return wrapper, list(inspect.signature(wrapper).parameters), derived
