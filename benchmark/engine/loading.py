"""Loading a wrapper's weights once, so that what is trained between two runs is what the second scores."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from vlbench.engine import devices
from vlbench.engine.methods import is_users, owner
from vlbench.engine.modes import modules_of
from vlbench.errors import UserError
from vlbench.interfaces.model import Model, Runtime
from vlbench.state import state_of
from vlbench.storage.hashes import stamp_of


class Resident(ABC):
    """A wrapper of weights that are already in memory, and that stay where and as they are."""

    @abstractmethod
    def runtime_for(self, asked: Runtime) -> Runtime:
        """Where the weights are now, and the precision in which they will compute."""

    @property
    @abstractmethod
    def has_fp32_weights(self) -> bool:
        """If so, a lower precision applies through autocast."""


@dataclass(frozen=True)
class _Loaded:
    """What `load` read, and what it made."""

    sources: list[object]
    made: list[str]
    weights: list[object]


def runtime_for(model: Model, name: str, asked: Runtime) -> Runtime:
    """Weights that are loaded already decide the device."""
    if isinstance(model, Resident):
        return model.runtime_for(asked)
    earlier: Runtime | None = vars(model).get("_loaded_for")
    if earlier is None:
        return asked
    by_hand = vars(model).pop("_loaded_by_hand", None)
    if by_hand and is_users(model, "load") and by_hand == state_of(model):
        device = devices.resolve_device(asked.device) if model.uses_device else earlier.device
        if (device, asked.precision) != (earlier.device, earlier.precision):
            forget(model)  # Nothing was trained, so it can be loaded again as it is wanted.
            return asked
    if asked.precision != earlier.precision or asked.device not in ("auto", earlier.device):
        raise UserError(
            f"{name} is already loaded on {earlier.device} in {earlier.precision}. "
            "Make a new object for another device or precision."
        )
    return replace(asked, device=earlier.device)


def needs_autocast(model: Model) -> bool:
    """A wrapper with a `load` casts its own weights."""
    return model.has_fp32_weights if isinstance(model, Resident) else owner(model, "load") is Model


def load(model: Model, may_return: bool) -> None:
    """Call a user's `load` the first time, and later only to read other weights over untouched ones.

    `may_return` says that the object is the caller's, who may bring it to another run.
    """
    state = vars(model)
    if not is_users(model, "load"):  # A built-in one keeps what it has, by itself.
        model.load()
    elif "_loaded_for" not in state or _is_outdated(model):
        before = dict(state)
        made = state["_loaded_from"].made if "_loaded_from" in state else []
        forget(model)
        model.load()
        made = made + [key for key in state if key not in before or state[key] is not before[key]]
        made = [key for key in made if not key.startswith("_loaded_")]
        if may_return:
            state["_loaded_from"] = _Loaded(_sources(model), made, _weights(model, made))
    if owner(model, "load") is not Model:
        state["_loaded_for"] = model.runtime


def forget(model: Model) -> None:
    """Have the next run load again."""
    for key in ("_loaded_for", "_loaded_from"):
        vars(model).pop(key, None)


def _is_outdated(model: Model) -> bool:
    loaded: _Loaded | None = vars(model).get("_loaded_from")
    if loaded is None or not loaded.weights or loaded.sources == _sources(model):
        return False
    return loaded.weights == _weights(model, loaded.made)


def _sources(model: Model) -> list[object]:
    """The fingerprint, the attributes that could name a checkpoint, and the stamps of the files so named."""
    sources: list[object] = [model.fingerprint]
    for key, value in vars(model).items():
        if isinstance(value, str | PurePath) and value != "" and key != "name":
            sources.append((key, value))
            with suppress(OSError, ValueError):
                path = Path(value)
                files = sorted(path.iterdir()) if path.is_dir() else [path]
                sources += [stamp_of(file.stat()) for file in files if file.is_file()]
    return sources


def _weights(model: Model, made: list[str]) -> list[object]:
    """Changes when the wrapper is trained or edited. Empty if nothing is known of what it holds."""
    state = vars(model)
    found: list[object] = [repr(state[key]) for key in made if _is_plain(state.get(key, ...))]
    try:
        found += _checksums(state.values())
        for root in modules_of(model):
            found += _checksums([*root.parameters(), *root.buffers()])
            found += [_settings(module) for module in root.modules() if module is not model]
    except (RuntimeError, TypeError, ValueError):  # Such as weights that are quantised, or offloaded to disk.
        return []
    return found


def _checksums(values: Iterable[Any]) -> list[object]:
    """A tensor's version counts changes in place, except those through `.data`, which its sum shows."""
    sums: list[object] = []
    for value in values:
        if hasattr(type(value), "data_ptr"):
            sums.append((0 if value.is_inference() else value._version, repr(value.detach().sum().item())))
        elif hasattr(type(value), "__array_interface__") and hasattr(value, "tobytes"):
            sums.append(zlib.crc32(value.tobytes()))
    return sums


def _settings(module: Any) -> object:
    plain = {key: value for key, value in vars(module).items() if isinstance(value, int | float | str)}
    plain.pop("training", None)
    return type(module).__name__, plain, len(module._forward_hooks), len(module._forward_pre_hooks)


def _is_plain(value: object) -> bool:
    return isinstance(value, int | float | str | bytes | list | tuple | dict)
