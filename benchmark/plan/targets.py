"""Finding the cells that Python callers name by suites, datasets, globs and files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from vlbench.config import catalog
from vlbench.config.composer import Composer
from vlbench.config.overrides import AbsentKeyError
from vlbench.config.suites import built_in_roll_ups
from vlbench.errors import UserError, unknown_name
from vlbench.interfaces.task import Config, Json
from vlbench.plan.grid import Grid, Point


def cell_configs(targets: Sequence[str | os.PathLike[str]], options: Json) -> list[Config]:
    """Return each cell's resolved config once, as in `cell_configs(["val.csv", "Attribute_*"], {"max_items": 50})`.

    A target is the name of a suite or a dataset, a glob over datasets' names or over files, a suite's YAML file,
    or a file or folder for the task's own reader. `options` are config keys, with dots where they are nested.
    Among them `config_dir` names the user's configs, and `task` one task or several, in place of the suites' own.
    """
    values = dict(options)
    folder, task, model = (values.pop(key, None) for key in ("config_dir", "task", "model"))
    if named := values.keys() & {"dataset", "suite"}:
        raise UserError(
            f"{min(named)} is not an option here. List suites and datasets in the first argument."
        )
    composer = Composer([folder] if folder else [])
    chosen = [f"model={model}"] if model else []
    if task:
        chosen.append(f"task={task if isinstance(task, str) else ','.join(task)}")

    configs: dict[str, Config] = {}
    unused = {key for key in values if key.startswith("task.")}
    for target in targets:
        for point in _points(composer, chosen, target):
            known = point.draft(composer).config["task"]
            own = {k: v for k, v in values.items() if not k.startswith("task.") or k.split(".")[1] in known}
            unused -= own.keys()
            config = Point(point.overrides, point.values | own, (), point.suite).config(composer)
            configs.setdefault(repr((config["task"], config["dataset"])), config)
    if unused and configs:
        raise AbsentKeyError(min(unused), known)
    return list(configs.values())


def _points(composer: Composer, chosen: list[str], target: str | os.PathLike[str]) -> Iterator[Point]:
    text = os.fspath(target)
    name = text if isinstance(target, str) else ""
    suites, datasets = (catalog.entries(group, composer.config_dirs) for group in ("suite", "dataset"))
    if name in suites or catalog.is_yaml(text):
        yield from Grid(composer, composer.parse(chosen), [text]).points()
    elif name in datasets:
        yield from _named(composer, chosen, name)
    elif not Path(text).expanduser().exists() and (name.startswith("glob(") or set(name) & set("*?[")):
        pattern = name if name.startswith("glob(") else f"glob('{name}')"
        over_files = bool(set(name) & set("/."))
        for match in composer.parse([f"{'dataset.path' if over_files else 'dataset'}={pattern}"])[0].values:
            found = str(match.value())
            if over_files:
                yield from _points(composer, chosen, Path(found))
            else:
                yield from _named(composer, chosen, found)
    elif not name or set(name) & set("/.") or Path(text).exists():
        for point in Grid(composer, composer.parse([*chosen, "dataset=custom"]), ()).points():
            yield Point(point.overrides, {"dataset.path": text}, ())
    else:
        raise unknown_name("suite or dataset", name, [*suites, *datasets])


def _named(composer: Composer, chosen: list[str], dataset: str) -> list[Point]:
    """Return a dataset's cells. A built-in dataset gets the task of its suite, if the default task is not one."""
    tasks = [roll_up.task for roll_up in built_in_roll_ups() if dataset in roll_up.datasets]
    if not catalog.is_built_in(catalog.entries("dataset", composer.config_dirs)[dataset]):
        tasks = []
    task = [f"task={tasks[0]}"] if tasks and composer.draft([]).choices["task"] not in tasks else []
    return Grid(composer, composer.parse([*task, *chosen, f"dataset={dataset}"]), ()).points()
