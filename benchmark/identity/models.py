"""What makes two models the same."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Protocol

from vlbench.config.secrets import is_secret
from vlbench.engine.methods import fingerprint_of
from vlbench.identity import code
from vlbench.interfaces.judge import Judge
from vlbench.interfaces.model import Model
from vlbench.state import State, state_of
from vlbench.storage.cache import Store, key_of
from vlbench.wrapping.legacy import LegacyScorer

_LAST_STATE = "_state_after_run"
_NEUTRAL = (
    "default_batch_size", "default_text_batch_size",
    "runtime", "fingerprint", "_fingerprint", "_loaded_for", "_loaded_from", "_loaded_by_hand", _LAST_STATE,
)  # fmt: skip
_BUYER = key_of("bought by")


def wrapper_of(model: Model) -> object:
    """The object that its author wrote."""
    return model.wrapper if isinstance(model, LegacyScorer) else model


class ModelIdentity:
    """A model, as it is when first asked.

    `options` is the config that it was built from. Without one it is an object of the caller's, who may have
    trained it or set an attribute, so what it holds in memory counts too.
    """

    def __init__(self, model: Model, options: Mapping[str, Any] | None = None) -> None:
        self._model, self._wrapper, self._options = model, wrapper_of(model), options
        self.in_memory = options is None
        self.built_in = code.is_ours(type(self._wrapper))

    @cached_property
    def fingerprint(self) -> str | None:
        return fingerprint_of(self._model)

    @cached_property
    def settings(self) -> str:
        """Its class and its options. A built-in wrapper's fingerprint covers those of its own that matter."""
        options = {} if self.built_in and self.fingerprint else self._options or {}
        options = {key: value for key, value in options.items() if not self._is_neutral(key)}
        return key_of(code.class_name(self._wrapper), json.dumps(options, sort_keys=True, default=repr)).hex()

    @cached_property
    def weights(self) -> str | None:
        """Its fingerprint, its settings and, of the caller's object, its state. None if nothing vouches for it."""
        if self.fingerprint is None or (state := self._state if self.in_memory else "") is None:
            return None
        return key_of(self.fingerprint, self.settings, state).hex()

    @cached_property
    def key(self) -> str | None:
        """Covers all that changes a score: also the precision, and the code and libraries on the way to it."""
        return self.weights and key_of(self.weights, self._pipeline()).hex()

    def key_when_loaded(self) -> str | None:
        """For a model without a fingerprint: what can be seen of it, which may not be all."""
        seen = self._state
        return seen and key_of(self.settings, seen, code.code_of(self._wrapper), self._pipeline()).hex()

    def store(self, label: str) -> Store:
        """Its cache. Without a `key` or a `cache_dir`, that is private and ends with the object."""
        return Store(self._model.runtime.cache_dir, self.key, label) if self.key else Store(None, "")

    def remember(self) -> None:
        """Call when a run ends. What the run itself changed, by loading or counting, makes no other model."""
        before = vars(self).get("_state")
        if (
            self.in_memory
            and before is not None
            and hasattr(self._wrapper, "__dict__")
            and (now := self._look())
        ):
            vars(self._wrapper)[_LAST_STATE] = (now.digest, before)

    def disown(self) -> None:
        """The model does not give what the cache holds for it, so its fingerprint vouches for nothing."""
        vars(self).update(weights=None, key=None, _state=None)

    @cached_property
    def _state(self) -> str | None:
        now = self._look()
        if now is None:
            return None
        digest, name = getattr(self._wrapper, "__dict__", {}).get(_LAST_STATE, (None, ""))
        if digest == now.digest:
            return str(name)
        # Until it holds weights, a built-in wrapper is what its fingerprint says.
        return "" if self.built_in and self.fingerprint and not now.has_weights else now.digest

    def _look(self) -> State | None:
        return state_of(self._wrapper, [name for name in dir(self._wrapper) if self._is_neutral(name)])

    def _is_neutral(self, name: str) -> bool:
        if name in _NEUTRAL or name in getattr(self._wrapper, "neutral_options", ()):
            return True
        if name == "name":  # A constructor that takes it may choose the weights by it.
            return not self._takes_name
        # A new key must not buy the replies again. In any other wrapper, `token` may well choose what is pooled.
        return isinstance(self._model, Judge) and (name in ("concurrency", "attempts") or is_secret(name))

    @property
    def _takes_name(self) -> bool:
        target = (self._options or {}).get("_target_", "")
        by_function = bool(target) and target.rpartition(".")[2] != type(self._wrapper).__name__
        return not self.built_in and (
            by_function or "name" in inspect.signature(type(self._wrapper).__init__).parameters
        )

    def _pipeline(self) -> str:
        """An upgrade may correct how a photo is read, or one of our wrappers."""
        ours = code.code_of_modules("vlbench.data.images", within=("vlbench.data.images",))
        parts = [self._model.runtime.precision, ours, str(code.versions(code.DECODERS))]
        for cls in type(self._wrapper).__mro__:
            if code.is_ours(cls) and not cls.__module__.startswith("vlbench.interfaces."):
                return key_of(*parts, code.code_of_wrapper(cls), str(code.versions(code.NETWORKS))).hex()
        return key_of(*parts).hex()


class _Engine(Protocol):
    model: Model
    name: str
    identity: ModelIdentity

    @property
    def store(self) -> Store: ...


def reply_store(engine: _Engine) -> Store | None:
    """Where a judge's replies are kept; None if they must not be. Those that were paid for outlast upgrades."""
    identity, cache_dir = engine.identity, engine.model.runtime.cache_dir
    if cache_dir is None or identity.weights is None:
        return None
    if engine.model.uses_device:
        return engine.store
    label = f"replies of {engine.name}"
    # Format 1 knew a judge by its bare class name and its fingerprint, which is enough for ours.
    first = Store(cache_dir, f"replies {type(engine.model).__name__} {identity.fingerprint}", label)
    if identity.built_in:
        return first
    # Of users' judges that share both, those replies go to the one under whose name alone they were bought.
    labels = first.labels()
    if labels:
        buyer = first.get([_BUYER]).get(_BUYER) if label in labels else b""
        if buyer is None and labels == [label]:
            first.put({_BUYER: (buyer := identity.weights.encode())})
        if buyer == identity.weights.encode():
            return first
    return Store(cache_dir, f"replies {identity.weights}", label)
