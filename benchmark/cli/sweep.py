"""Laying out a sweep: the order of its cells, and names that keep them apart."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from hydra.core.override_parser.types import Override

from vlbench.store import key_of

_NAMING_KEYS = ("model", "task", "dataset", "model.name", "dataset.name")
_LOADING_KEYS = ("model", "precision", "device", "devices", "batch_size", "cache_dir")


def loading_order(overrides: Sequence[Override]) -> list[Override]:
    """Hydra varies the first override slowest. With the model's first, a model loads once for all its cells."""
    return sorted(overrides, key=lambda override: override.key_or_group.split(".")[0] not in _LOADING_KEYS)


def suffixes(overrides: Sequence[Override]) -> dict[str, str]:
    """For each swept `key=value` that a cell's path would not show, what to add to its name."""
    found = {}
    for override in overrides:
        key = override.key_or_group
        if key in _NAMING_KEYS or not (override.is_sweep_override() and override.is_discrete_sweep()):
            continue
        values = list(dict.fromkeys(override.sweep_string_iterator()))
        plain = [value.strip("'\"") for value in values]
        if key == "dataset.path" and _distinct([PurePath(value).stem for value in plain]):
            continue  # Each is named after its file.
        candidates = (
            [_tidy(PurePath(value).name) for value in plain],
            [_tidy("-".join(PurePath(value).parts[-2:])) for value in plain],
            [f"{_tidy(value)}-{key_of(raw).hex()[:6]}" for value, raw in zip(plain, values, strict=True)],
        )
        labels = next(filter(_distinct, candidates))
        for value, label in zip(values, labels, strict=True):
            found[f"{override.get_key_element()}={value}"] = f"_{key.rpartition('.')[2]}-{label}"
    return found


def _distinct(names: Sequence[str]) -> bool:
    return len({name.lower() for name in names}) == len(names)


def _tidy(value: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", value).strip("_.")[-60:]
