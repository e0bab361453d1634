"""Which tables a task gets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from vlbench.report.comparison import BY_CATEGORY, MARKS, Line, Mark
from vlbench.report.results import HEADLINE
from vlbench.report.rollups import SUGARCREPE, VL_CHECKLIST, Mean, roll_up
from vlbench.report.scoring import MOST_CATEGORIES

_MOST_RANKINGS = 8
_AVERAGE = "Average is the unweighted mean of the three."


@dataclass(frozen=True, eq=False)
class Board:
    """A ranking has a row for each model, ordered by its first line. The others have a row for each line."""

    task: str
    title: str
    kind: Literal["ranking", "aspects", "categories", "datasets"]
    lines: Sequence[Line]
    about: str = ""

    @property
    def heading(self) -> str:
        """The title, where it stands without the page around it."""
        return f"{self.title} (task {self.task})"

    @property
    def corner(self) -> str:
        """What the rows are."""
        return {"ranking": "Model", "aspects": "Aspect", "categories": "Category", "datasets": "Dataset"}[
            self.kind
        ]

    def name_of(self, line: Line) -> str:
        return line.subject if self.kind == "datasets" else line.label

    @cached_property
    def models(self) -> list[str]:
        """Best first. Outside a ranking, that is by mean rank, with the blind models last."""
        if self.kind == "ranking":
            ordered = (model for line in self.lines for group in line.groups for model in group)
            return list(dict.fromkeys(ordered))
        places: dict[str, list[int]] = {}
        for line in self.lines:
            for place, model in enumerate(model for group in line.groups for model in group):
                places.setdefault(model, []).append(place)
        return sorted(
            places, key=lambda model: (model in self.blind, sum(places[model]) / len(places[model]))
        )

    @cached_property
    def blind(self) -> set[str]:
        return {model for line in self.lines for model, score in line.scores.items() if score.blind}

    @cached_property
    def marks(self) -> list[Mark]:
        used = {mark for line in self.lines for model in line.scores for mark in line.marks(model)}
        return [mark for mark in MARKS if mark in used]


def boards_of(task: str, datasets: Mapping[str, Mapping[str, Line]]) -> list[Board]:
    """`datasets` has each dataset's lines, by the name of their figure."""
    headlines = {name: lines[HEADLINE] for name, lines in datasets.items()}

    def rolled(subject: str, means: Sequence[Mean]) -> list[Line]:
        return [line for mean in means if (line := roll_up(subject, mean, headlines))]

    aspects = [aspect for family in VL_CHECKLIST.means for aspect in family.means]
    boards = [
        Board(
            task,
            "VL-CheckList",
            "ranking",
            rolled("VL-CheckList", [VL_CHECKLIST, *VL_CHECKLIST.means]),
            f"Object, Attribute and Relation are unweighted means of their aspects. {_AVERAGE}",
        ),
        Board(
            task,
            "VL-CheckList by aspect",
            "aspects",
            rolled("VL-CheckList", aspects),
            "An aspect is the mean of its sources, and a source the mean of its files, both unweighted.",
        ),
        Board(
            task,
            "SugarCrepe",
            "ranking",
            rolled("SugarCrepe", [SUGARCREPE, *SUGARCREPE.means]),
            f"Replace, Swap and Add are means over rows. {_AVERAGE}",
        ),
    ]
    in_benchmarks = {*VL_CHECKLIST.datasets, *SUGARCREPE.datasets}
    others = [name for name in datasets if name not in in_benchmarks]
    plain = tuple(
        name
        for name in others
        if all(line is headlines[name] or line.section == BY_CATEGORY for line in datasets[name].values())
    )
    if len(plain) > _MOST_RANKINGS:
        title = f"{len(plain)} datasets"
        boards.append(
            Board(task, title, "ranking", rolled(title, [Mean("Average", plain)]), "Their plain mean.")
        )
        others = [name for name in others if name not in plain]
    for name in others:
        boards += _dataset_boards(task, name, datasets[name])
    if len(datasets) > 1 or not others:
        boards.append(Board(task, "Every dataset", "datasets", list(headlines.values())))
    return [board for board in boards if board.lines]


def _dataset_boards(task: str, dataset: str, lines: Mapping[str, Line]) -> list[Board]:
    sections: dict[str, list[Line]] = {}
    for line in lines.values():
        sections.setdefault(line.section, []).append(line)
    categories = sections.pop(BY_CATEGORY, [])
    about = f"Only the {MOST_CATEGORIES} largest are shown." if len(categories) == MOST_CATEGORIES else ""
    return [
        *(
            Board(task, f"{dataset}: {name}" if name else dataset, "ranking", own)
            for name, own in sections.items()
        ),
        Board(task, f"{dataset} {BY_CATEGORY}", "categories", categories, about),
    ]
