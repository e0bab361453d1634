"""Finding and reading result files: ours, and those that VL-CheckList writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from vlbench.data.documents import read_json
from vlbench.errors import UserError
from vlbench.interfaces.task import Figure, Json
from vlbench.results.schema import FORMAT_VERSION

HEADLINE = "total_acc"
_RECORDS = ".records.jsonl"
_SAMPLE_LISTS = {"cor": "sample_correct_outputs", "incor": "sample_incorrect_outputs"}
# <model>/<task>/<Dataset>.json, with room for one folder of experiments above.
_DEEPEST = 3
_NUMBER = (int, float)
_OPTIONAL = type(None)
_FIGURE_TYPES: dict[str, Any] = {
    "label": str,
    "value": str,
    "per": (str, _OPTIONAL),
    "by": (str, _OPTIONAL),
    "weights": (dict, _OPTIONAL),
    "cluster": str,
    "chance": (*_NUMBER, _OPTIONAL),
}


@dataclass(frozen=True)
class Stated:
    """A figure as the result file gives it."""

    figure: Figure
    value: float
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Sample:
    picture: Path
    entry: Json


@dataclass(frozen=True)
class Result:
    path: Path
    model: str
    """The name of its folder, which is unique where `model_name` need not be."""
    model_name: str
    task: str
    rows: int
    figures: dict[str, Stated]
    """The headline comes first."""
    samples: list[Sample]
    ours: bool
    """False for a file that VL-CheckList wrote."""
    blind: bool
    metrics: Json
    counts: dict[str, int]
    notes: list[str]
    run: Json

    @property
    def dataset(self) -> str:
        return self.path.stem

    @property
    def records_path(self) -> Path:
        return self.path.with_name(self.dataset + _RECORDS)


def find_results(output_dir: Path, problems: list[str]) -> list[Result]:
    """Every result below `output_dir`. A file that cannot be used is named in `problems`."""
    found: dict[tuple[str, str, str], Result] = {}
    for path in _candidates(output_dir, 0, problems):
        try:
            result = _read(path, output_dir)
        except UserError as error:
            problems.append(f"Left out: {error}")
            continue
        if result is None:
            continue
        first = found.setdefault((result.model, result.task, result.dataset), result)
        if first is not result:
            problems.append(f"Left out: {path} has the same model, task and dataset as {first.path}.")
    return list(found.values())


def mixed_weights(results: Sequence[Result]) -> list[str]:
    """A warning for each model whose results in one task come from different weights or settings."""
    fingerprints: dict[tuple[str, str], set[str]] = {}
    for result in results:
        if fingerprint := result.run.get("fingerprint"):
            fingerprints.setdefault((result.model, result.task), set()).add(fingerprint)
    return [
        f"The {task} results of {model} come from {len(found)} different weights or settings, which its means "
        "mix. Run them again, or give each its own model.name."
        for (model, task), found in fingerprints.items()
        if len(found) > 1
    ]


def _candidates(folder: Path, depth: int, problems: list[str]) -> Iterator[Path]:
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        folders = [entry for entry in entries if entry.is_dir()]
    except OSError as error:
        problems.append(f"Left out: cannot read the folder {folder}: {error.strerror}.")
        return
    files = [entry for entry in entries if depth and entry.suffix == ".json" and entry not in folders]
    yield from files
    # Beside results, `sample` holds their pictures, and `<Dataset>` a task's further files.
    taken = {entry.name.removesuffix(_RECORDS) for entry in entries if entry.name.endswith(_RECORDS)}
    for entry in folders:
        if depth < _DEEPEST and entry.name not in taken and not (files and entry.name == "sample"):
            yield from _candidates(entry, depth + 1, problems)


def _read(path: Path, output_dir: Path) -> Result | None:
    data = read_json(path)
    folders = path.relative_to(output_dir).parts[:-2]
    if not isinstance(data, dict) or not data.keys() & {HEADLINE, "format_version", "model_name"}:
        if not folders:
            return None
        raise UserError(f"{path} is not a result: it has no {HEADLINE}.")
    version = data.get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise UserError(
            f"{path} has format_version {version!r}, and this vlbench reads {FORMAT_VERSION}. Upgrade vlbench."
        )
    try:
        return _parse(data, path, "/".join(folders))
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}. Run that evaluation again.") from error


def _parse(data: Json, path: Path, folder: str) -> Result:
    run = _field(data, "run", dict, {})
    for name in ("model", "dataset", "protocol"):
        _field(run, name, dict, {})
    for name in ("items_hash", "ids_hash", "records_sha256", "fingerprint", "score_formula"):
        _field(run, name, (str, _OPTIONAL), None)
    # A VL-CheckList wrapper need not give its name.
    model_name = _field(data, "model_name", (str, _OPTIONAL), None) or folder or "model"
    rows = _field(data, "number_of_data", int)
    if rows < 1:
        raise ValueError(f"number_of_data is {rows}")
    return Result(
        path=path,
        model=folder or model_name,
        model_name=model_name,
        task=_field(data, "task", str),
        rows=rows,
        figures=_figures(data),
        samples=list(_samples(data, path)),
        ours="format_version" in data,
        blind=run.get("model", {}).get("needs_images") is False,
        metrics=_field(data, "metrics", dict, {}),
        counts={name: n for name, n in _field(data, "counts", dict, {}).items() if isinstance(n, int)},
        notes=[str(note) for note in _field(data, "notes", list, [])],
        run=run,
    )


def _figures(data: Json) -> dict[str, Stated]:
    total = _field(data, HEADLINE, _NUMBER)
    if not 0 <= total <= 1:
        raise ValueError(f"{HEADLINE} is {total}, and must lie between 0 and 1")
    # Both of VL-CheckList's tasks choose between two answers.
    figures = {HEADLINE: Stated(Figure(chance=None if "format_version" in data else 0.5), total)}
    listed = _field(data, "figures", dict, {})
    for name in listed:
        entry = _field(listed, name, dict)
        given = [field.name for field in fields(Figure) if field.name in entry]
        figure = Figure(**{key: _field(entry, key, _FIGURE_TYPES[key]) for key in given})
        for group in figure.weights or ():
            _field(entry["weights"], group, _NUMBER)
        value = _field(entry, "estimate", (*_NUMBER, _OPTIONAL), None)
        if name == HEADLINE and (value is None or abs(value - total) > 1e-4):
            raise ValueError(f"{HEADLINE} is {total} in one place and {value} in another")
        if value is not None:
            figures[name] = Stated(figure, value, _interval(entry))
    return figures


def _interval(entry: Json) -> tuple[float, float] | None:
    ends = _field(entry, "interval", (list, _OPTIONAL), None)
    if ends is None:
        return None
    if len(ends) != 2 or not all(is_number(end) for end in ends):
        raise ValueError("an interval is not a pair of numbers")
    return ends[0], ends[1]


def _samples(data: Json, path: Path) -> Iterator[Sample]:
    for prefix, key in _SAMPLE_LISTS.items():
        for number, entry in enumerate(_field(data, key, list, []), 1):
            if not isinstance(entry, dict):
                raise ValueError(f"entry {number} of {key} is not an object")
            picture = path.parent / "sample" / path.stem / f"{prefix}-{number}.jpg"
            yield Sample(picture, {**entry, "result": "correct" if prefix == "cor" else "incorrect"})


def _field(data: Json, name: str, kinds: Any, default: Any = ...) -> Any:
    if name not in data and default is ...:
        raise ValueError(f"it has no {name}")
    value = data.get(name, default)
    if not isinstance(value, kinds) or (isinstance(value, _NUMBER) and not is_number(value)):
        raise ValueError(f"{name} cannot be {str(value)[:40]!r}")
    return value


def is_number(value: Any) -> bool:
    """False for NaN, the infinities and booleans, which Python's JSON reader lets through."""
    return type(value) in _NUMBER and abs(value) < 1e300
