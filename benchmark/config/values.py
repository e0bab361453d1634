"""Merging and interpolating configs as plain dicts, some fifty times as fast as OmegaConf does it.

Only the common cases are handled here. Any other raises `UnusualError`, and the caller hands it to OmegaConf.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vlbench.interfaces.task import Json

MISSING = "???"
_INTERPOLATION = re.compile(r"\$\{([^${}]*)\}")
_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_SELECT = re.compile(r"oc\.select:(\w+)\.(\w+),[\w.]*")
_DEEPEST = 20


class UnusualError(Exception):
    """Only OmegaConf knows what this means, or how to word what is wrong with it."""


def select(config: Any, key: str, default: Any = None) -> Any:
    """Return the value at a dotted key such as `model.name`, or `default` if there is none.

    The empty key selects `config` itself.
    """
    for part in key.split(".") if key else ():
        if not isinstance(config, dict) or part not in config:
            return default
        config = config[part]
    return config


def literal(value: Any) -> Any:
    """`value`, escaped so that OmegaConf finds no interpolation in it."""
    if isinstance(value, dict):
        return {key: literal(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [literal(entry) for entry in value]
    if isinstance(value, str | Path):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", str(value))
    return value


def copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: copied(entry) for key, entry in value.items()}
    return [copied(entry) for entry in value] if isinstance(value, list) else value


def merge(into: Json, other: Json) -> None:
    for key, value in other.items():
        present = into.get(key)
        if isinstance(value, dict) and isinstance(present, dict):
            merge(present, value)
        elif isinstance(value, dict | list) and present is not None and type(present) is not type(value):
            raise UnusualError
        elif value != MISSING or key not in into:
            into[key] = copied(value)


def resolved(config: Json, environment: Callable[[str], Any]) -> Json:
    """`config` with each `${dotted.key}` filled in. `environment` answers for `${oc.env:...}`."""

    def look_up(reference: str, depth: int) -> Any:
        if reference.startswith("oc.env:"):
            return environment(reference)
        if selected := _SELECT.fullmatch(reference):
            group = config.get(selected[1])
            if isinstance(group, dict) and selected[2] in group:
                reference = f"{selected[1]}.{selected[2]}"
        if depth > _DEEPEST or not _DOTTED.fullmatch(reference):
            raise UnusualError
        node: Any = config
        for key in reference.split("."):
            if not isinstance(node, dict) or key not in node:
                raise UnusualError
            node = node[key]
        return fill(node, depth + 1)

    def as_text(reference: str, depth: int) -> str:
        value = look_up(reference, depth)
        if isinstance(value, dict | list):
            raise UnusualError
        return str(value)

    def fill(value: Any, depth: int) -> Any:
        if isinstance(value, dict):
            return {key: fill(entry, depth) for key, entry in value.items()}
        if isinstance(value, list):
            return [fill(entry, depth) for entry in value]
        if value == MISSING or not isinstance(value, str | int | float | None):
            raise UnusualError
        if not isinstance(value, str) or "${" not in value:
            return value
        if "\\" in value or "${" in _INTERPOLATION.sub("", value):
            raise UnusualError
        if whole := _INTERPOLATION.fullmatch(value):
            return look_up(whole[1], depth)
        return _INTERPOLATION.sub(lambda match: as_text(match[1], depth), value)

    filled: Json = fill(config, 0)
    return filled
