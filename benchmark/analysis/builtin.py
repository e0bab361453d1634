"""What the built-in configs say of a task, a dataset or a model, for results that do not say it themselves."""

from functools import cache
from pathlib import Path
from pkgutil import resolve_name

import yaml

from vlbench.config import catalog
from vlbench.interfaces.about import About
from vlbench.interfaces.task import Json


@cache
def defaults_of(group: str, name: str) -> Json:
    """A config's keys with those that it inherits, not interpolated. Empty if there is none of that name."""
    if name not in _files(group):
        return {}
    return _read(_files(group)[name])


@cache
def about_of(task: str) -> About:
    target = defaults_of("task", task).get("_target_")
    about: About = getattr(resolve_name(target), "about", About()) if target else About()
    return about


def is_users_dataset(options: Json) -> bool:
    """Return True for the config of a user's own data, which is in no built-in suite whatever its name."""
    target = str(options.get("_target_", "vlbench."))
    readers = {str(defaults_of("task", task).get("custom")) for task in _files("task")}
    return target in readers or not target.startswith("vlbench.")


@cache
def _files(group: str) -> dict[str, Path]:
    return catalog.entries(group)


def _read(path: Path) -> Json:
    own: Json = yaml.safe_load(path.read_bytes()) or {}
    bases = (path.parent / f"{str(base).partition('@')[0]}.yaml" for base in own.pop("defaults", ()))
    return {key: value for base in bases if base.is_file() for key, value in _read(base).items()} | own
