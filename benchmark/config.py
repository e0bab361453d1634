"""From overrides to a resolved config, and from that to the model, the task and the dataset."""

import inspect
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from vlbench.errors import UserError, failure_of, unknown_name
from vlbench.interfaces.dataset import Dataset
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Json, Task
from vlbench.legacy import LegacyScorer

READERS = ("demo", "custom")
"""Keys of a task's config that name its datasets, and are no options of the task."""


def compose(
    overrides: Sequence[str], config_dirs: Sequence[str | Path] = (), values: Json | None = None
) -> Json:
    """The resolved config. `values` sets dotted keys to Python values, which are not parsed."""
    from hydra.types import RunMode

    from vlbench.composer import PRIMARY, Composer, short_errors

    composer = Composer(config_dirs)
    with short_errors():
        lines = [str(override.input_line) for override in composer.parse(overrides)]
        config = composer.hydra.compose_config(PRIMARY, lines, RunMode.RUN, from_shell=False)
        return resolve(config, values)


def resolve(config: Any, values: Json | None = None) -> Json:
    """Hydra's config as plain data."""
    from omegaconf import OmegaConf

    from vlbench.composer import short_errors

    raw: Any = OmegaConf.to_container(config)
    raw.pop("hydra", None)
    for key, value in (values or {}).items():
        *parents, leaf = key.split(".")
        if (parents or [leaf])[0] not in raw:
            raise unknown_name("option", key, raw)
        node = raw
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = _literal(value)
    with short_errors():
        resolved: Any = OmegaConf.to_container(OmegaConf.create(raw), resolve=True, throw_on_missing=True)
    return dict(resolved)


def _literal(value: Any) -> Any:
    """`value`, escaped so that OmegaConf finds no interpolation in it."""
    if isinstance(value, dict):
        return {key: _literal(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_literal(entry) for entry in value]
    if isinstance(value, str | Path):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", str(value))
    return value


def build_model(config: Json) -> Model:
    return as_model(_build("model", config["model"]))


def build_task(config: Json) -> Task[Any]:
    task = _build("task", {key: value for key, value in config["task"].items() if key not in READERS})
    if not isinstance(task, Task):
        raise UserError(f"{config['task']['_target_']} is not a Task. See docs/extending.md.")
    return task


def build_dataset(config: Json) -> Dataset[Any]:
    dataset = _build("dataset", config["dataset"])
    if not isinstance(dataset, Dataset):
        raise UserError(f"{config['dataset']['_target_']} is not a Dataset. See docs/extending.md.")
    if config["dataset"].get("name") is not None:
        dataset.name = str(config["dataset"]["name"])
    return dataset


def as_model(wrapper: Any) -> Model:
    if isinstance(wrapper, Model):
        return wrapper
    if isinstance(wrapper, type):
        raise UserError(f"{wrapper.__name__} is a class. Pass an object: {wrapper.__name__}().")
    if callable(getattr(wrapper, "predict", None)):
        return LegacyScorer(wrapper)
    raise UserError(
        f"{type(wrapper).__name__} is not a model wrapper. Subclass vlbench.DualEncoder, PairScorer, Detector "
        "or Judge, or give it VL-CheckList's predict method."
    )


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


def _build(group: str, node: Json) -> Any:
    target = target_of(group, node)
    if inspect.isabstract(target):
        raise UserError(f"{node['_target_']} must define {' and '.join(sorted(target.__abstractmethods__))}.")
    signature = inspect.signature(target)
    arguments = {key: value for key, value in node.items() if key != "_target_"}
    if "name" not in signature.parameters:
        arguments.pop("name", None)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise UserError(f"The {group} config does not fit {node['_target_']}: {error}.") from error
    with failure_of(node["_target_"]):
        return target(**{key: _nested(value) for key, value in arguments.items()})


def _nested(value: Any) -> Any:
    if isinstance(value, dict) and "_target_" in value:
        from hydra.utils import instantiate

        return instantiate(value, _convert_="all")
    return value
