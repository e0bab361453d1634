"""Suites: named sets of cells, with the means that their authors report.

A suite is a YAML file, whose first comment describes it:

    task: NAME
    datasets:                  # the suite's figure is the mean of these entries
      - A_DATASET
      - val.csv                # a file, from this file's folder, for the task's own reader
      - {path: test.csv, name: held_out, image_root: photos}
      - {name: PART, datasets: [B, C], by_rows: true}   # a mean of its own, here weighted by rows
    suites: [OTHER, ANOTHER]   # further suites that run with it
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from vlbench.config import catalog
from vlbench.errors import UserError, unknown_name
from vlbench.interfaces.task import Json

_KEYS = ("task", "datasets", "by_rows", "breakdown", "method", "suites")
_PATH_KEYS = ("path", "image_root")


@dataclass(frozen=True)
class RollUp:
    """A mean over datasets, or over further means. The outermost has its suite's name."""

    name: str
    parts: tuple["RollUp | str", ...]
    by_rows: bool = False
    """Weigh the parts by their rows, and not equally."""
    task: str = ""
    """Of the outermost: its suite's task. See `for_task`."""
    breakdown: str = ""
    """Of the outermost: the word for the parts of its parts, which then get a table."""
    method: str = ""
    """Of the outermost: a sentence on how its means are formed."""

    @property
    def label(self) -> str:
        return self.name[:1].upper() + self.name[1:].replace("_", " ")

    @property
    def datasets(self) -> list[str]:
        return [name for part in self.parts for name in ([part] if isinstance(part, str) else part.datasets)]

    @property
    def means(self) -> list["RollUp"]:
        return [part for part in self.parts if isinstance(part, RollUp)]

    def walk(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], "RollUp"]]:
        """This mean and all within it, each with the names that lead to it."""
        yield (*path, self.name), self
        for mean in self.means:
            yield from mean.walk((*path, self.name))

    def weights(self, rows: Mapping[str, int]) -> dict[str, float]:
        """The weight of each dataset that has `rows`. They sum to 1, unless there is none."""
        every = [
            part.weights(rows) if isinstance(part, RollUp) else {part: 1.0} if part in rows else {}
            for part in self.parts
        ]
        present = [weights for weights in every if weights]
        sizes = [sum(rows[name] for name in weights) if self.by_rows else 1 for weights in present]
        return {
            name: weight * size / sum(sizes)
            for weights, size in zip(present, sizes, strict=True)
            for name, weight in weights.items()
        }

    def value(self, values: Mapping[str, float], rows: Mapping[str, int]) -> float | None:
        """The mean over those of its datasets that have `values`. None if none has."""
        weights = self.weights({name: rows[name] for name in values})
        return sum(weight * values[name] for name, weight in weights.items()) if weights else None


@dataclass(frozen=True)
class SuiteCell:
    task: str
    dataset: str
    """A config's name."""
    name: str
    """The result's name."""
    options: Json = field(default_factory=dict)
    """Config keys with dots, such as `dataset.path`."""


@dataclass(frozen=True)
class Suite:
    name: str
    description: str
    path: Path
    cells: tuple[SuiteCell, ...]
    """Its own and those of the suites that it includes, each once."""
    roll_ups: tuple[RollUp, ...]
    """Likewise."""


def suite_names(config_dirs: Sequence[str | Path] = ()) -> list[str]:
    return list(catalog.entries("suite", config_dirs))


def find_suite(name: str | Path, config_dirs: Sequence[str | Path] = ()) -> Suite:
    """A built-in suite, one in `suite/` of a config folder, or a YAML file."""
    return _find(str(name), Path(), config_dirs, ())


@cache
def built_in_roll_ups() -> tuple[RollUp, ...]:
    return tuple(dict.fromkeys(mean for name in sorted(suite_names()) for mean in find_suite(name).roll_ups))


def for_task(roll_ups: Iterable[RollUp], task: str) -> list[RollUp]:
    """Those that apply to results of `task`: any, except where another over the same datasets fits it better."""
    rivals: dict[frozenset[str], list[RollUp]] = {}
    for mean in dict.fromkeys(roll_ups):
        rivals.setdefault(frozenset(mean.datasets), []).append(mean)
    chosen = []
    for means in rivals.values():
        best = task if any(mean.task == task for mean in means) else means[0].task
        chosen += [mean for mean in means if mean.task == best]
    return chosen


def _find(name: str, folder: Path, config_dirs: Sequence[str | Path], above: tuple[Path, ...]) -> Suite:
    if name.endswith((".yaml", ".yml")):
        path = (folder / Path(name).expanduser()).absolute()
    else:
        files = [root / "suite" / f"{name}.yaml" for root in catalog.folders(config_dirs)]
        files = [file for file in files if file.is_file()]
        if not files:
            raise unknown_name("suite", name, suite_names(config_dirs))
        if len(files) > 1:
            raise UserError(f"{files[1]} has the same name as {files[0]}, and would be ignored. Rename it.")
        path = files[0]
    if path.resolve() in above:
        raise UserError(f"The suite {path} includes itself.")
    content, description = _read(path)
    cells: list[SuiteCell] = []
    roll_ups = []
    if "datasets" in content:
        own = _mean(path.stem, content, content.get("task"), path, cells)
        words = {key: str(content.get(key, "")) for key in ("task", "breakdown", "method")}
        roll_ups.append(RollUp(own.name, own.parts, own.by_rows, **words))
    for other in _entries(content, "suites", path) if "suites" in content else ():
        suite = _find(str(other), path.parent, config_dirs, (*above, path.resolve()))
        cells += [cell for cell in suite.cells if cell not in cells]
        roll_ups += [mean for mean in suite.roll_ups if mean not in roll_ups]
    return Suite(path.stem, description, path, tuple(cells), tuple(roll_ups))


def _read(path: Path) -> tuple[Json, str]:
    from vlbench.data.documents import read_text

    text = read_text(path)
    try:
        # Every value stays the text that was typed, so that a dataset may be called 2024_01.
        content = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise UserError(f"The suite {path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict) or not content.keys() & {"datasets", "suites"}:
        raise UserError(f"The suite {path} needs a `task` and its `datasets`, or a list of `suites`.")
    for key in content:
        if key not in _KEYS:
            raise UserError(f"The suite {path}: {unknown_name('key', key, _KEYS)}")
    return content, text.partition("\n")[0].lstrip("# ").strip() if text.startswith("#") else ""


def _mean(name: str, node: Json, task: Any, path: Path, cells: list[SuiteCell]) -> RollUp:
    """Also adds the mean's cells to `cells`."""
    if not task or not isinstance(task, str):
        raise UserError(f"The suite {path} must name the one task of its datasets, in a line `task: NAME`.")
    parts: list[RollUp | str] = []
    for entry in _entries(node, "datasets", path):
        if (
            isinstance(entry, dict)
            and "datasets" in entry
            and entry.keys() - {"by_rows"} == {"name", "datasets"}
        ):
            parts.append(_mean(str(entry["name"]), entry, task, path, cells))
            continue
        cell = _cell(entry, task, path)
        if any(other.name == cell.name for other in cells):
            raise UserError(f"The suite {path} lists {cell.name} twice. Give each file its own `name`.")
        cells.append(cell)
        parts.append(cell.name)
    by_rows = str(node.get("by_rows", "false")).lower()
    if by_rows not in ("true", "false"):
        raise UserError(f"The suite {path}: by_rows must be true or false, not {by_rows!r}.")
    return RollUp(name, tuple(parts), by_rows == "true")


def _cell(entry: Any, task: str, path: Path) -> SuiteCell:
    if isinstance(entry, str):
        file = path.parent / Path(entry).expanduser()
        if not ("/" in entry or file.is_file() or file.suffix[1:].isalpha()):
            return SuiteCell(task, entry, entry)
        entry = {"path": entry}
    if not isinstance(entry, dict) or not isinstance(entry.get("path"), str):
        raise UserError(
            f"The suite {path} lists {entry!r}. An entry is a dataset's name, a file, a file's options with "
            "its `path`, or a part with a `name` and its `datasets`."
        )
    options = {"name": Path(entry["path"]).stem, **entry}
    options |= {
        key: str(path.parent / Path(str(entry[key])).expanduser()) for key in _PATH_KEYS if key in entry
    }
    return SuiteCell(task, "custom", str(options["name"]), {f"dataset.{k}": v for k, v in options.items()})


def _entries(node: Json, key: str, path: Path) -> list[Any]:
    entries = node[key]
    if not isinstance(entries, list) or not entries:
        raise UserError(f"The suite {path}: `{key}` must be a list that is not empty.")
    return entries
