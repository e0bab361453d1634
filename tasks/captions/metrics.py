"""Figures of caption tasks, as plain functions. An undefined figure is None."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vlbench.analysis.breakdown import by_category
from vlbench.interfaces.task import Json, Record, Table

_MOST_CATEGORIES_PRINTED = 20


def accuracy(records: Sequence[Record]) -> float | None:
    return _ratio(sum(record["result"] == "correct" for record in records), len(records))


def category_accuracies(records: Sequence[Record]) -> dict[str, Json]:
    """Each category's `accuracy` and `count` of records. Empty if no record has a category."""
    return {
        name: {"accuracy": accuracy(own), "count": len(own)} for name, own in by_category(records).items()
    }


def category_tables(categories: dict[str, Json], unit: str) -> list[Table]:
    """The breakdown for the terminal, unless it is too long to take in."""
    if not 0 < len(categories) <= _MOST_CATEGORIES_PRINTED:
        return []
    rows = [(name, f"{each['accuracy']:.1%}", f"{each['count']:,}") for name, each in categories.items()]
    return [Table("By category", ("category", "accuracy", unit), rows, minor=True)]


def classification(labels: NDArray[np.bool_], accepted: NDArray[np.bool_]) -> dict[str, float | None]:
    hits, true, said = int((labels & accepted).sum()), int(labels.sum()), int(accepted.sum())
    return {
        "accuracy": _ratio(int((labels == accepted).sum()), len(labels)),
        "precision": _ratio(hits, said),
        "recall": _ratio(hits, true),
        "f1": _ratio(2 * hits, true + said),
    }


def classification_table(values: Json) -> Table:
    names = {"precision": "precision", "recall": "recall", "f1": "F1", "roc_auc": "ROC-AUC"}
    cells = ["undefined" if values[key] is None else f"{values[key]:.3f}" for key in names]
    return Table("Accepting true captions", list(names.values()), [cells], minor=True)


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
