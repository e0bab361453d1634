"""Which keys hold text. Hydra and YAML read `1.10` as 1.1 and `2024_01` as 202401, whatever the key."""

import inspect
import re
from typing import Any

from vlbench.config.importing import target_of
from vlbench.errors import UserError
from vlbench.interfaces.task import Json

_PATH_OR_NAME = re.compile(
    r"(^|_)(name|path|root|dir|directory|folder|file|checkpoint|ckpt|pretrained|weights|revision|adapter)$"
)
_HOLDS_TEXT = re.compile(r"\b(str|Path|PathLike)\b")
_HOLDS_NUMBERS = re.compile(r"\b(int|float|bool|Any|object)\b")


def is_text(config: Json, key: str, value: Any, written: str) -> bool:
    """Whether `key` is to hold what was `written`, in place of the number or the truth `value` that it looks like.

    The annotation of the constructor's parameter decides, and without one, the key's name.
    """
    *parents, leaf = key.split(".")
    if not parents:
        return not isinstance(value, bool) and _PATH_OR_NAME.search(leaf) is not None
    if parents == ["labels"]:  # A learning rate is a number; the version 1.10 is not.
        return not isinstance(value, bool) and str(value) != written and "e" not in written.lower()
    if leaf == "name" or parents == ["dataset", "columns"]:
        return True
    node: Any = config
    for parent in parents:
        node = node.get(parent) if isinstance(node, dict) else None
    annotation = _annotation(node, leaf)
    if _HOLDS_NUMBERS.search(annotation):
        return False
    if _HOLDS_TEXT.search(annotation):
        return True
    return not isinstance(value, bool) and _PATH_OR_NAME.search(leaf) is not None


def _annotation(node: Any, parameter: str) -> str:
    """Empty where there is none. A config that cannot be built is explained when it is built."""
    if not isinstance(node, dict):
        return ""
    try:
        found = inspect.signature(target_of("model", node)).parameters[parameter]
    except (UserError, KeyError, TypeError, ValueError):
        return ""
    if found.annotation not in (found.empty, Any, "Any"):
        return str(found.annotation)
    return type(found.default).__name__ if isinstance(found.default, int | float) else ""
