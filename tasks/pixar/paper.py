"""The paper's table: means over generators, for each group of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.task import Figure, Json, Table

Groups = dict[str, dict[str, float]]
"""For each group, the weight of each generator's key. A group's weights sum to 1."""


@dataclass(frozen=True)
class _Column:
    heading: str
    field: str
    """In `per_model_metrics`."""
    percent: bool
    value: str
    per: str | None = None
    """With `value`, the fields of a record whose sums give it."""

    def read(self, figures: Json) -> float | None:
        value = figures[self.field]
        return None if value is None else value * (100 if self.percent else 1)

    def show(self, value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}" if self.percent else f"{value:.3f}"


_COLUMNS = {
    "pixel_recall": _Column("pixel recall", "pixel_recall", True, "intersection", "true_pixels"),
    "pixel_f1": _Column("pixel F1", "pixel_f1", True, "intersection", "mean_area"),
    "giou": _Column("gIoU", "giou", False, "iou"),
    "ciou": _Column("cIoU", "ciou", False, "intersection", "union"),
    "binary_acc": _Column("binary acc.", "recall", True, "detected"),
}
_HEADINGS = [column.heading for column in _COLUMNS.values()]


def groups_of(table: Any) -> Groups:
    """From the config, in which each generator of a group is the mean of a list of keys."""
    groups: Groups = {}
    for name, generators in table.items():
        if not isinstance(generators, Mapping) or not generators:
            raise UserError(
                f"task.paper_table.{name} must name its generators, as in {{qwen_image: [qwen]}}."
            )
        weights = groups[name] = {}
        for generator, given in generators.items():
            keys = [given] if isinstance(given, str) else given
            if not isinstance(keys, Sequence) or not keys:
                raise UserError(
                    f"task.paper_table.{name}.{generator} must be a list of keys, such as [qwen]."
                )
            for key in map(str, keys):
                weights[key] = weights.get(key, 0) + 1 / len(keys) / len(generators)
    return groups


def paper_table(groups: Groups, generators: Json) -> Json:
    """A group with an absent generator is null: a mean over fewer would be another figure."""

    def mean(column: _Column, weights: Mapping[str, float]) -> float | None:
        total = 0.0
        for key, weight in weights.items():
            if (value := column.read(generators[key])) is None:
                return None
            total += weight * value
        return total

    return {
        name: {key: mean(column, weights) for key, column in _COLUMNS.items()}
        if weights.keys() <= generators.keys()
        else None
        for name, weights in groups.items()
    }


def paper_notes(groups: Groups, generators: Json) -> list[str]:
    gaps = [
        f"{name} (which lacks {', '.join(absent)})"
        for name, weights in groups.items()
        if (absent := [key for key in weights if key not in generators])
    ]
    if not gaps:
        return []
    return [
        f"The paper's table is null for {' and '.join(gaps)}. Generators found: "
        f"{', '.join(generators) or 'none'}. If their keys differ in your data, set task.paper_table."
    ]


def paper_figures(groups: Groups, generators: Json) -> dict[str, Figure]:
    """The table's cells as fractions, so that they get intervals."""
    return {
        f"{name}_{key}": Figure(
            f"{name} {column.heading}", column.value, column.per, "generator", weights, cluster="source"
        )
        for name, weights in groups.items()
        if weights.keys() <= generators.keys()
        for key, column in _COLUMNS.items()
    }


def printed_tables(metrics: Json) -> list[Table]:
    by_generator = [
        [name, str(figures["n"]), *(column.show(column.read(figures)) for column in _COLUMNS.values())]
        for name, figures in metrics["per_model_metrics"].items()
    ]
    by_group = [
        [name, *(column.show(cells and cells[key]) for key, column in _COLUMNS.items())]
        for name, cells in metrics["paper_table"].items()
    ]
    tables = [
        Table("Tampered images by generator", ["generator", "n", *_HEADINGS], by_generator),
        Table("The paper's table", ["group", *_HEADINGS], by_group),
    ]
    return [table for table in tables if table.rows]
