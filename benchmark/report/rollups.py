"""Means over datasets: VL-CheckList's aspects and SugarCrepe's kinds of edit.

They go by the subsets' published names, since VL-CheckList's own result files carry nothing else.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from vlbench.report.comparison import INCOMPLETE, Basis, Line, Score, comparable_groups
from vlbench.statistics import interval_of, mean_of


@dataclass(frozen=True)
class Mean:
    label: str
    parts: tuple["Mean | str", ...]
    """Further means, or the names of datasets."""
    over_rows: bool = False
    """Weigh the parts by their rows, and not equally."""

    @property
    def datasets(self) -> list[str]:
        return [name for part in self.parts for name in ([part] if isinstance(part, str) else part.datasets)]

    @property
    def means(self) -> list["Mean"]:
        return [part for part in self.parts if isinstance(part, Mean)]


def _aspect(name: str, *sources: str) -> Mean:
    """The mean of the sources, each the mean of its files."""
    parts = tuple(Mean(source, tuple(f"{name}_{file}" for file in source.split())) for source in sources)
    return Mean(name.replace("_", " ").capitalize(), parts)


_OBJECT_ASPECTS = (
    "Size_large",
    "Size_medium",
    "Size_small",
    "Location_center",
    "Location_mid",
    "Location_margin",
)
_OBJECT_SOURCES = ("vg_obj vg_subj", "swig_agent swig_destination swig_item swig_tool", "hake")
_ATTRIBUTE_ASPECTS = ("color", "material", "action", "size", "state")

VL_CHECKLIST = Mean(
    "Average",
    (
        Mean("Object", tuple(_aspect(f"Object_{name}", *_OBJECT_SOURCES) for name in _OBJECT_ASPECTS)),
        Mean("Attribute", tuple(_aspect(f"Attribute_{name}", "vg", "vaw") for name in _ATTRIBUTE_ASPECTS)),
        Mean(
            "Relation", (_aspect("Relation_action", "vg", "swig", "hake"), _aspect("Relation_spatial", "vg"))
        ),
    ),
)
SUGARCREPE = Mean(
    "Average",
    tuple(
        Mean(edit.capitalize(), tuple(f"SugarCrepe_{edit}_{kind}" for kind in kinds.split()), over_rows=True)
        for edit, kinds in {"replace": "obj att rel", "swap": "obj att", "add": "obj att"}.items()
    ),
)


def roll_up(subject: str, mean: Mean, headlines: Mapping[str, Line]) -> Line | None:
    """`mean` for each model that has any of its datasets, whose lines are in `headlines`."""
    lines = {name: headlines[name] for name in mean.datasets if name in headlines}
    if not lines:
        return None
    by_model: dict[str, dict[str, Score]] = {}
    for name, line in lines.items():
        for model, score in line.scores.items():
            by_model.setdefault(model, {})[name] = score
    scores = {model: _score(mean, own) for model, own in by_model.items()}
    shared = scores[comparable_groups(scores)[0][0]].basis.datasets
    for model, own in by_model.items():
        # A blind model also runs on the subsets whose photos the others lacked.
        if scores[model].blind and own.keys() > shared:
            scores[model] = _score(mean, {name: own[name] for name in shared})
    chances = {line.chance for line in lines.values()}
    return Line(subject, mean.label, scores, chances.pop() if len(chances) == 1 else None)


def _score(mean: Mean, own: Mapping[str, Score]) -> Score:
    weights = _weights(mean, own)
    parts = [own[name] for name in weights]
    measurements = [part.measurement for part in parts if part.measurement is not None]
    found = mean_of(measurements, list(weights.values())) if len(measurements) == len(parts) else None
    bases = {name: own[name].basis for name in weights}
    score = Score(
        value=sum(weight * own[name].value for name, weight in weights.items()),
        interval=None if found is None else interval_of(found),
        basis=Basis(
            items=tuple((basis.items, basis.rows) for basis in bases.values()),
            rows=sum(basis.rows for basis in bases.values()),
            protocol=frozenset(
                (rule, f"{name} {value}") for name, basis in bases.items() for rule, value in basis.protocol
            ),
            datasets=frozenset(weights),
            known=all(basis.known for basis in bases.values()),
        ),
        measurement=found,
        blind=all(part.blind for part in parts),
        marks=frozenset(mark for part in parts for mark in part.marks),
        coverage=(sum(part.coverage[0] for part in parts), sum(part.coverage[1] for part in parts)),
    )
    return score if len(parts) == len(mean.datasets) else replace(score, marks=score.marks | {INCOMPLETE})


def _weights(part: Mean | str, own: Mapping[str, Score]) -> dict[str, float]:
    """The weight of each dataset that is there. They sum to 1, unless there is none."""
    if isinstance(part, str):
        return {part: 1.0} if part in own else {}
    present = [weights for child in part.parts if (weights := _weights(child, own))]
    sizes = [sum(own[name].basis.rows for name in weights) if part.over_rows else 1 for weights in present]
    return {
        name: weight * size / sum(sizes)
        for weights, size in zip(present, sizes, strict=True)
        for name, weight in weights.items()
    }
