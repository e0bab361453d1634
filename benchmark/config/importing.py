"""Finding the class or function that a config's `_target_` names."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.task import Json


def target_of(group: str, node: Json) -> Any:
    """The class or function that a config names. Modules in the working folder can be named."""
    path = node.get("_target_")
    if not isinstance(path, str) or "." not in path:
        raise UserError(f"The {group} config needs a line such as `_target_: my_module.MyClass`.")
    if not path.startswith("vlbench.") and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    module, _, name = path.rpartition(".")
    try:
        try:
            return getattr(import_module(module), name)
        except ModuleNotFoundError as error:
            if error.name != module or "." not in module:
                raise
            return getattr(target_of(group, {"_target_": module}), name)  # A method of a class.
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"Cannot import {path}: {type(error).__name__}: {error}. "
            f"The {group}'s `_target_` must be installed, or lie in the working folder."
        ) from error


def function_in(path: Path) -> Any:
    """The `_target_` of a config file that holds nothing else, such as a command's."""
    import yaml

    return target_of(path.parent.name, yaml.safe_load(path.read_bytes()))
