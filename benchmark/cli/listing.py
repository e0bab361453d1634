"""`vlbench list`. It imports Hydra only for a config that needs composing, and never torch."""

import argparse
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from vlbench import catalog, terminal
from vlbench.cli import patterns
from vlbench.config import build_dataset, compose
from vlbench.data.presence import Folders, absent_sources
from vlbench.errors import UserError, failure_of
from vlbench.interfaces.task import Json, Table

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WIDTH_FOR_DESCRIPTIONS = 124
_PLAIN_DATA_ROOT = re.compile(r"data_root=([\w./~-]+)")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "vlbench list", description="Show the models, tasks and datasets, and which data is ready."
    )
    options = patterns.parse(
        parser, argv, "only models, tasks, datasets, or these names or globs; data_root=DIR"
    )
    entries = {group: catalog.entries(group, options.config_dirs) for group in catalog.GROUPS}
    groups = {word.removesuffix("s") for word in options.patterns} & entries.keys()
    globs = [word for word in options.patterns if word.removesuffix("s") not in groups]
    names = [name for group in entries.values() for name in group]
    chosen = set(patterns.matching(globs, names, "name") if globs else names)
    configs = _DatasetConfigs(options.overrides, options.config_dirs)

    for group, paths in entries.items():
        shown = {name: paths[name] for name in sorted(chosen & paths.keys(), key=str.lower)}
        if not shown or (groups and group not in groups):
            continue
        if group == "dataset":
            _print_datasets(shown, configs)
        else:
            rows = [(name, _comment(path)) for name, path in shown.items()]
            terminal.print_table(Table(f"{group.title()}s", ("name", "what it is"), rows))
    return 0


class _DatasetConfigs:
    """Hydra takes a tenth of a second for each config, so a flat one is read as plain YAML."""

    def __init__(self, overrides: Sequence[str], config_dirs: Sequence[str]) -> None:
        self._overrides, self._config_dirs = overrides, config_dirs
        roots = [word for word in overrides if word.startswith("data_root=")]
        self._only_data_root = len(roots) == len(overrides)
        if not roots:
            self.data_root = os.environ.get("VLBENCH_DATA", "data")
        elif plain := _PLAIN_DATA_ROOT.fullmatch(roots[-1]):
            self.data_root = plain[1]
        else:
            self.data_root = str(compose(roots, config_dirs)["data_root"])

    def get(self, name: str, path: Path) -> Json:
        node = self._flat(path) if self._only_data_root else None
        if node is None:
            return compose([f"dataset={name}", *self._overrides], self._config_dirs)
        for key, value in node.items():
            if value == "???":
                raise UserError(f"Needs dataset.{key}=...")
            if isinstance(value, str):
                node[key] = value.replace("${data_root}", self.data_root)
        return {"dataset": node}

    def _flat(self, path: Path) -> Any:
        try:
            text = path.read_text(encoding="utf-8")
            node = yaml.load(text, _LOADER)
        except (OSError, ValueError, yaml.YAMLError):
            return None
        if not isinstance(node, dict) or "defaults" in node or "@package" in text:
            return None
        at_top = sum(value.count("${data_root}") for value in node.values() if isinstance(value, str))
        return node if text.count("${") == at_top and "\\${" not in text else None


def _print_datasets(paths: Mapping[str, Path], configs: _DatasetConfigs) -> None:
    console, folders = terminal.out(), Folders()
    rows = [(name, _state(name, path, configs, folders), _comment(path)) for name, path in paths.items()]
    # A name that is folded over two lines cannot be copied.
    columns = 2 if console.is_terminal and console.width < _WIDTH_FOR_DESCRIPTIONS else 3
    header = ("name", "data", "what it is")
    terminal.print_table(Table("Datasets", header[:columns], [row[:columns] for row in rows]))
    console.print(f"\ndata_root is {configs.data_root}. `vlbench fetch NAME` gets what is lacking.")


def _state(name: str, path: Path, configs: _DatasetConfigs, folders: Folders) -> str:
    # Each task has its own demo, which is made when it first runs.
    if name == "demo":
        return "ready"
    try:
        with failure_of(name):
            dataset = build_dataset(configs.get(name, path))
            if absent := absent_sources(dataset):
                return "not fetched" if all(source.url for source in absent) else "to get by hand"
            images = dataset.image_paths()
    except UserError as error:
        # The whole message would stretch the column for every row.
        wanted = re.search(r" (dataset\.\w+)(=| to )", str(error))
        return f"needs {wanted[1]}=" if wanted else "broken (fetch says why)"
    lacking = len(folders.absent(images))
    return f"lacks {lacking:,} of {len(images):,} photos" if lacking else "ready"


def _comment(path: Path) -> str:
    try:
        first = path.read_text(encoding="utf-8-sig", errors="replace").partition("\n")[0]
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    return first.lstrip("# ").strip() if first.startswith("#") and "@package" not in first else ""
