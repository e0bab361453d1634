"""Setting the keys of a config that is not yet resolved."""

from dataclasses import replace
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.override_parser.types import Override, OverrideType
from omegaconf import OmegaConf

from vlbench.config.errors import AbsentKeyError
from vlbench.config.overrides import typed, with_value
from vlbench.config.texts import is_text
from vlbench.config.values import MISSING, literal
from vlbench.errors import unknown_name
from vlbench.interfaces.task import Json


def apply(config: Json, override: Override, optional: str) -> Override | None:
    """Returns the override as it took effect: None for a key that the group `optional` lacks."""
    key, value = override.key_or_group, override.value()
    *parents, leaf = key.split(".")
    node = _node(config, parents)
    present = node.get(leaf) if node else None
    # A plain number in the place of a number needs no second look.
    doubtful = isinstance(value, int | float) and not (
        isinstance(present, int | float) and str(value).lower() == typed(override).lower()
    )
    if doubtful and not override.is_delete() and is_text(config, key, value, typed(override)):
        value = typed(override)
        override = with_value(override, value)
    if override.type is OverrideType.CHANGE and (absent := _lacking(config, key)) is not None:
        if _takes_any_key(config, parents):
            override = replace(override, type=OverrideType.FORCE_ADD, input_line=f"++{override.input_line}")
        elif parents and parents[0] == optional:
            return None
        else:
            raise AbsentKeyError(key, absent)
    simple = not isinstance(value, dict | list) and value != MISSING and override.package is None
    if simple and node is not None and leaf.isidentifier() and _may_set(override, present):
        node[leaf] = value
    else:
        whole = OmegaConf.create(config, flags={"struct": True})
        ConfigLoaderImpl._apply_overrides_to_config([override], whole)
        changed: Any = OmegaConf.to_container(whole)
        config.clear()
        config.update(changed)
    return override


def assign(config: Json, given: Json) -> None:
    """Set dotted keys to Python values."""
    for key, value in given.items():
        *parents, leaf = key.split(".")
        if (parents or [leaf])[0] not in config:
            raise unknown_name("option", key, config)
        node = config
        for parent in parents:
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        node[leaf] = literal(value)


def respell(config: Json, written: Json, prefix: str = "") -> None:
    """Give back their spelling to the paths and names that YAML took for numbers."""
    for name, entry in written.items():
        key = f"{prefix}{name}"
        if isinstance(entry, dict):
            respell(config, entry, f"{key}.")
            continue
        (value, text), node = entry, _node(config, key.split(".")[:-1])
        if node and node.get(name) == value and str(value) != text and is_text(config, key, value, text):
            node[name] = text


def _may_set(override: Override, present: Any) -> bool:
    return not override.is_delete() and not (override.is_add() and present is not None)


def _node(config: Json, parents: list[str]) -> Json | None:
    node: Any = config
    for parent in parents:
        node = node.get(parent) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else None


def _lacking(config: Json, key: str) -> Json | None:
    """The node in which the way to `key` ends early. None if it has the key, or only OmegaConf can tell."""
    node: Any = config
    for part in key.split("."):
        if not isinstance(node, dict) or not part.isidentifier():
            return None
        if part not in node:
            return node
        node = node[part]
    return None


def _takes_any_key(config: Json, parents: list[str]) -> bool:
    """Labels are free, and the options of a task's own reader are checked against its constructor."""
    if parents[:1] == ["dataset"]:
        return "task.custom" in str(config["dataset"].get("_target_"))
    return parents[:1] == ["labels"]
