"""Where configs are found: built in, in installed packages, and in the user's folders."""

import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.task import Json

GROUPS = ("model", "task", "dataset")
BUILT_IN = "vlbench.configs"
"""The package of our configs, and the entry point group by which other packages offer theirs."""


def folders(config_dirs: Sequence[str | Path] = ()) -> list[Path]:
    """The folders that hold config groups. The built-in one is first."""
    found = [built_in_folder(), *_installed(tuple(sys.path))]
    for folder in config_dirs:
        if not Path(folder).expanduser().is_dir():
            raise UserError(f"The config folder {folder} does not exist. Give the one that holds model/.")
        found.append(Path(folder).expanduser())
    return list(dict.fromkeys(folder.resolve() for folder in found))


@cache
def built_in_folder() -> Path:
    return _package_folder(BUILT_IN).resolve()


def entries(group: str, config_dirs: Sequence[str | Path] = ()) -> dict[str, Path]:
    """A group's config files by name. Of two with one name the first is given, as Hydra takes it."""
    found: dict[str, Path] = {}
    for folder in folders(config_dirs):
        for path in sorted((folder / group).glob("*.yaml")):
            found.setdefault(path.stem, path)
    return found


@lru_cache(maxsize=1)
def _installed(_search_path: tuple[str, ...]) -> list[Path]:
    """Reading every package's entry points takes a twentieth of a second, so it is done once for a `sys.path`."""
    return list(map(_package_folder, sorted({entry.module for entry in entry_points(group=BUILT_IN)})))


def _package_folder(package: str) -> Path:
    try:
        spec = find_spec(package)
    except ImportError:
        spec = None
    if spec is None or not spec.submodule_search_locations:
        raise UserError(
            f"An installed package offers configs in '{package}', which is not a package that can be imported. "
            f"Mend its '{BUILT_IN}' entry point, or uninstall it."
        )
    return Path(next(iter(spec.submodule_search_locations)))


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
