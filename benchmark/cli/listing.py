"""`vlbench list`. It imports Hydra only for a config that needs composing, and never torch."""

import argparse
import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from vlbench import terminal
from vlbench.cli import patterns
from vlbench.config import catalog
from vlbench.config.building import build_dataset, compose
from vlbench.config.suites import SuiteCell
from vlbench.data.presence import Folders, absent_sources, is_present
from vlbench.errors import UserError, failure_of
from vlbench.interfaces.task import Config, Table

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WIDTH_FOR_DESCRIPTIONS = 124
_GROUPS = ("model", "task", "suite", "dataset")
_BASE = re.compile(r"base/[\w-]+@_here_")
_PLAIN_DATA_ROOT = re.compile(r"data_root=([\w./~-]+)")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "vlbench list", description="Show the models, tasks, suites and datasets, and which data is ready."
    )
    options = patterns.parse(
        parser, argv, "only models, tasks, suites or datasets; or these names, globs or suites; data_root=DIR"
    )
    entries = {group: catalog.entries(group, options.config_dirs) for group in _GROUPS}
    groups = {word.removesuffix("s") for word in options.patterns} & entries.keys()
    options.patterns = [word for word in options.patterns if word.removesuffix("s") not in groups]
    names = [name for group, paths in entries.items() for name in paths if group != "suite"]
    named, cells = patterns.chosen(options, names, "name")
    chosen = {*named, *(cell.dataset for cell in cells if not cell.options)}
    if not (named or cells):
        chosen = {*names, *entries["suite"]}
    configs = _DatasetConfigs(options.overrides, options.config_dirs)

    for group, paths in entries.items():
        shown = {name: paths[name] for name in sorted(chosen & paths.keys(), key=str.lower)}
        own = [cell for cell in cells if cell.options] if group == "dataset" else []
        if not (shown or own) or (groups and group not in groups) or (group == "suite" and (named or cells)):
            continue
        if group == "dataset":
            _print_datasets(shown, own, configs)
        else:
            rows = [(name, _comment(path)) for name, path in shown.items()]
            terminal.print_table(Table(f"{group.title()}s", ("name", "what it is"), rows))
    return 0


class _DatasetConfigs:
    """Importing Hydra would take a third of `list`'s time, so OmegaConf reads what needs no more than it."""

    def __init__(self, overrides: Sequence[str], config_dirs: Sequence[str]) -> None:
        self._overrides, self._config_dirs = overrides, config_dirs
        self._folders = [folder / "dataset" for folder in catalog.folders(config_dirs)]
        self._read = cache(self._with_defaults)
        roots = [word for word in overrides if word.startswith("data_root=")]
        self.only_data_root = len(roots) == len(overrides)
        if not roots:
            self.data_root = os.environ.get("VLBENCH_DATA", "data")
        elif plain := _PLAIN_DATA_ROOT.fullmatch(roots[-1]):
            self.data_root = plain[1]
        else:
            self.data_root = str(compose(roots, config_dirs)["data_root"])

    def get(self, name: str | SuiteCell) -> Config:
        if isinstance(name, SuiteCell):
            choice = [f"task={name.task}", f"dataset={name.dataset}"]
            return compose([*choice, *self._overrides], self._config_dirs, name.options)
        if self.only_data_root:
            with suppress(OmegaConfBaseException, yaml.YAMLError, OSError, ValueError, TypeError):
                node = self._read(name)
                # OmegaConf takes milliseconds for a whole config, and most differ only in plain values.
                special = "".join(text for text in map(str, node.values()) if "${" in text or "???" in text)
                part = {k: v for k, v in node.items() if k in special or "${" in str(v) or "???" in str(v)}
                return Config({"dataset": node | _resolved(self.data_root, json.dumps(part))})
        return compose([f"dataset={name}", *self._overrides], self._config_dirs)

    def _with_defaults(self, name: str) -> dict[str, Any]:
        """A config over its bases in `base/`. Raises `ValueError` for one that only Hydra can compose."""
        paths = [path for folder in self._folders if (path := folder / f"{name}.yaml").is_file()]
        text = paths[0].read_text(encoding="utf-8") if paths else ""
        own = dict(yaml.load(text, _LOADER))
        *bases, last = own.pop("defaults", ["_self_"])
        if "@package" in text or last != "_self_" or not all(map(_BASE.fullmatch, bases)):
            raise ValueError(name)
        layers = [*(self._read(base.removesuffix("@_here_")) for base in bases), own]
        if bases and any(isinstance(value, dict) for value in own.values()):
            raise ValueError(name)
        return {key: value for layer in layers for key, value in layer.items()}


@cache
def _resolved(data_root: str, dataset: str) -> Any:
    config = OmegaConf.create({"data_root": data_root, "dataset": json.loads(dataset)})
    return OmegaConf.to_container(config.dataset, resolve=True, throw_on_missing=True)


def _print_datasets(paths: Mapping[str, Path], own: Sequence[SuiteCell], configs: _DatasetConfigs) -> None:
    console, folders = terminal.out(), Folders()
    rows = [(name, _state(name, configs, folders), _comment(path)) for name, path in paths.items()]
    rows += [(cell.name, _state(cell, configs, folders), cell.options["dataset.path"]) for cell in own]
    # A name that is folded over two lines cannot be copied.
    columns = 2 if console.is_terminal and console.width < _WIDTH_FOR_DESCRIPTIONS else 3
    header = ("name", "data", "what it is")
    terminal.print_table(Table("Datasets", header[:columns], [row[:columns] for row in rows]))
    console.print(f"\ndata_root is {configs.data_root}. `vlbench fetch NAME` gets what is lacking.")


def _state(name: str | SuiteCell, configs: _DatasetConfigs, folders: Folders) -> str:
    # Each task has its own of these two, and a demo is made when it first runs.
    if name == "demo" or (name == "custom" and configs.only_data_root):
        return "ready" if name == "demo" else "needs dataset.path="
    try:
        with failure_of(str(name)):
            dataset = build_dataset(configs.get(name))
            manual = [source for source in dataset.sources() if source.by_hand and not is_present(source)]
            if absent_sources(dataset):
                return "to get by hand" if manual else "not fetched"
            images = dataset.image_paths()
    except UserError as error:
        # The whole message would stretch the column for every row.
        wanted = re.search(r" (dataset\.\w+)(=| to )", str(error))
        return f"needs {wanted[1]}=" if wanted else "broken (fetch says why)"
    lacking = len(folders.absent(images))
    if lacking and manual:
        return "photos to get by hand"
    return f"lacks {lacking:,} of {len(images):,} photos" if lacking else "ready"


def _comment(path: Path) -> str:
    try:
        first = path.read_text(encoding="utf-8-sig", errors="replace").partition("\n")[0]
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    return first.lstrip("# ").strip() if first.startswith("#") and "@package" not in first else ""
