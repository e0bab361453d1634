"""The Python interface."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.dataset import Dataset
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Json, Task


def evaluate(
    model: Any,
    task: str | Task[Any] = "itc",
    dataset: str | os.PathLike[str] | Dataset[Any] = "demo",
    **options: Any,
) -> Json:
    """Run one cell as the command line does, write its files, and return the result JSON.

    `model` is a config's name or a wrapper object. `dataset` may also be the path of a file of captions.
    `options` are config keys, with dots where they are nested: `max_items=100`, `**{"model.head": "itc"}`.
    `config_dir` names a folder of your own configs. A mistake raises `UserError`.
    """
    from vlbench.config import as_model
    from vlbench.run.cell import build_cell
    from vlbench.run.runner import run_cell
    from vlbench.run.session import Session

    if isinstance(dataset, os.PathLike) or (isinstance(dataset, str) and _names_a_file(dataset)):
        dataset, options = "custom", {"dataset.path": os.fspath(dataset), **options}
    chosen = {"model": model if isinstance(model, str) else as_model(model), "task": task, "dataset": dataset}
    objects: dict[str, Any] = {group: value for group, value in chosen.items() if not isinstance(value, str)}
    if "task" in objects and dataset == "demo":
        raise UserError("A task object has no demo data. Pass a dataset too.")
    for key in options:
        if key.partition(".")[0] in objects and key != "model.name":
            raise UserError(f"{key} cannot be set on an object. Pass it to the object's constructor.")
    config = _compose({group: name for group, name in chosen.items() if group not in objects}, options)
    config |= {group: _config_of(group, value, options) for group, value in objects.items()}
    session = Session(objects.get("model"))
    try:
        cell = build_cell(config, session, objects.get("task"), objects.get("dataset"))
        return run_cell(cell, session).result
    finally:
        session.close()


def load_model(name: str, **options: Any) -> Model:
    """The wrapper that a config names, such as `load_model("albef", checkpoint="mscoco.pth")`.

    It loads its weights when they are first needed, and keeps them between calls of `evaluate`.
    """
    from vlbench.config import build_model

    values = {
        key if key == "config_dir" or "." in key else f"model.{key}": value for key, value in options.items()
    }
    config = _compose({"model": name}, values)
    model = build_model(config)
    if config["model"].get("name") is not None:
        vars(model)["name"] = str(config["model"]["name"])
    return model


def _names_a_file(dataset: str) -> bool:
    return Path(dataset).suffix.lower() in (".csv", ".tsv", ".json", ".jsonl", ".xlsx")


def _config_of(group: str, value: Any, options: dict[str, Any]) -> Json:
    """What the result records in place of an object's config."""
    from vlbench.identity import class_name, wrapper_of

    if group == "model":
        name = options.get("model.name") or getattr(value, "name", None)
        return {"_target_": class_name(wrapper_of(value)), "name": name if isinstance(name, str) else None}
    if not isinstance(value, Task if group == "task" else Dataset):
        raise UserError(f"{group} must be a name or a {group.title()} object, not a {type(value).__name__}.")
    plain = {key: entry for key, entry in vars(value).items() if isinstance(entry, str | int | float)}
    return {"_target_": class_name(value), **plain}


def _compose(choices: dict[str, Any], options: dict[str, Any]) -> Json:
    from vlbench.config import compose

    values = dict(options)
    folder = values.pop("config_dir", None)
    return compose([f"{group}={name}" for group, name in choices.items()], [folder] if folder else [], values)
