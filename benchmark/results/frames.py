"""Results and records as pandas DataFrames."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from vlbench.errors import UserError, unknown_name
from vlbench.interfaces.task import Json

if TYPE_CHECKING:
    import pandas

    from vlbench.results.folder import StoredResult

log = logging.getLogger(__name__)

Choice = str | Sequence[str] | None
_NAMES = ("model", "task", "dataset")
_COLUMNS = (
    *_NAMES, "figure", "label", "value", "low", "high", "chance", "higher_is_better", "percent",
    "scored", "listed", "missing", "path",
)  # fmt: skip


def load_results(
    output_dir: str | os.PathLike[str] = "output",
    model: Choice = None,
    task: Choice = None,
    dataset: Choice = None,
) -> pandas.DataFrame:
    """A row for each figure of each result in `output_dir`, with a column for each label.

    `model`, `task` and `dataset` each take a name, a glob or a list of them. The headline is the figure
    `total_acc`; `low` and `high` bound its 95% interval. A file that cannot be used is left out with a warning.

        frame = vlbench.load_results("output").query("figure == 'total_acc'")
        frame.pivot(index="model", columns=["task", "dataset"], values="value")
    """
    import pandas

    rows = []
    for stored in _chosen(output_dir, (model, task, dataset)):
        result = stored.result
        shared = _labels(stored, _COLUMNS) | _names(stored) | {"path": str(stored.output.result)}
        shared |= {name: result.counts.get(name) for name in ("listed", "missing")}
        for name, figure in result.figures.items():
            low, high = figure.interval or (None, None)
            own = {key: getattr(figure, key) for key in ("label", "chance", "higher_is_better", "percent")}
            scored = result.counts.get("scored", result.number_of_data)
            rows.append(
                shared
                | own
                | {"figure": name, "value": figure.estimate, "low": low, "high": high, "scored": scored}
            )
    columns = list(dict.fromkeys([*_COLUMNS, *(key for row in rows for key in row)]))
    return pandas.DataFrame(rows, columns=columns).astype(
        dict.fromkeys(("value", "low", "high", "chance"), float)
    )


def load_records(
    output_dir: str | os.PathLike[str] = "output",
    model: Choice = None,
    task: Choice = None,
    dataset: Choice = None,
) -> pandas.DataFrame:
    """A row for each record: its model, task and dataset, its own fields, and a column for each label.

    The arguments are those of `load_results`. Records that do not match their result raise `UserError`.

        records = vlbench.load_records("output", model="clip", task="itc")
        records[records.result == "incorrect"]
    """
    import pandas

    parts = []
    for stored in _chosen(output_dir, (model, task, dataset)):
        if stored.result.format_version is None:
            log.warning("Left out: %s was not written by vlbench, and has no records.", stored.output.result)
            continue
        records = pandas.DataFrame(stored.records()).rename(
            columns={name: f"record.{name}" for name in _NAMES}
        )
        parts.append((stored, records))
    fields = list(dict.fromkeys([*_NAMES, *(column for _, records in parts for column in map(str, records))]))
    frames = [records.assign(**_labels(stored, fields), **_names(stored)) for stored, records in parts]
    whole = pandas.concat(frames, ignore_index=True) if frames else pandas.DataFrame(columns=fields)
    return whole[list(dict.fromkeys([*fields, *whole.columns]))]


def _chosen(output_dir: str | os.PathLike[str], choices: tuple[Choice, ...]) -> Iterator[StoredResult]:
    from vlbench.results.folder import find_results

    folder = Path(output_dir).expanduser()
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Give the output_dir of a run.")
    problems: list[str] = []
    everything = kept = find_results(folder, problems)
    for problem in problems:
        log.warning("%s", problem)
    for column, choice in zip(_NAMES, choices, strict=True):
        if choice is None:
            continue
        wanted: set[str] = set()
        for pattern in [choice] if isinstance(choice, str) else choice:
            wanted |= _matching(column, pattern, everything)
        kept = [stored for stored in kept if _names(stored)[column] in wanted]
    return iter(kept)


def _matching(column: str, pattern: str, results: list[StoredResult]) -> set[str]:
    """A swept model is also found by the name that it has without the sweep's suffix."""
    names = {_names(stored)[column] for stored in results}
    found = {pattern} & names or {name for name in names if fnmatchcase(name, pattern)}
    if not found and column == "model":
        found = {s.model for s in results if s.result.run.config.get("model", {}).get("name") == pattern}
    if not found:
        raise unknown_name(column, pattern, names)
    return found


def _names(stored: StoredResult) -> Json:
    return dict(zip(_NAMES, (stored.model, stored.result.task, stored.dataset), strict=True))


def _labels(stored: StoredResult, taken: Sequence[str]) -> Json:
    return {
        f"labels.{name}" if name in taken else name: value for name, value in stored.result.run.labels.items()
    }
