"""The data that the page's scripts get."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from vlbench.analysis.comparison import Line
from vlbench.interfaces.task import Json
from vlbench.report import wording
from vlbench.report.export.latex import ESCAPES
from vlbench.report.findings import Findings, words_of
from vlbench.report.paper import WORDS, Choice, Paper


def paper_data(paper: Paper, choice: Choice) -> Json:
    """Mappings go as pairs, since a script's objects reorder keys that are numbers and reserve others."""
    columns = {
        key: vars(column) | {"values": [[row, vars(value)] for row, value in column.values.items()]}
        for key, column in paper.columns.items()
    }
    return {
        "rows": list(paper.rows.items()),
        "columns": list(columns.items()),
        "choice": asdict(choice) | {"names": list(choice.names.items())},
        "words": WORDS,
        "escapes": ESCAPES,
    }


def comparisons(findings: Sequence[Findings]) -> list[Json]:
    """Of the tasks that have two models or more."""
    ranked = [(task, [*dict.fromkeys(m for board in task.boards for m in board.models)]) for task in findings]
    return [
        {
            "task": task.task,
            "models": models,
            "base": task.base,
            "lines": [_pairs(line) for _, line in task.lines],
            "cases": [
                [one["dataset"], one["source"], one["models"]] for one in task.datasets if one["source"]
            ],
            **words_of(task.entries[0]),
        }
        for task, models in ranked
        if len(models) > 1
    ]


def swaps(findings: Sequence[Findings], count: int) -> Iterator[Json]:
    for task in findings:
        blind = {entry.model for entry in task.entries if entry.blind}
        for (model, dataset), counts in sorted(task.swaps.items(), key=lambda pair: pair[0][0] in blind):
            yield {"task": task.task, "model": model, "dataset": dataset, "swaps": counts.worst(count)}


def _pairs(line: Line) -> Json:
    group_of = {model: index for index, group in enumerate(line.groups) for model in group}
    firsts = [line.scores[group[0]].basis for group in line.groups]
    label = line.label + " ↓" * (not line.higher_is_better)
    by_label = line.is_mean or line.breakdown
    return {
        "title": label if by_label else line.subject,
        "subtitle": f"{line.subject} {line.breakdown}".strip() if by_label else label,
        "kind": "roll-up" if line.is_mean else "category score" if line.breakdown else "figure",
        "scale": line.scale,
        "scores": [
            [
                model,
                wording.points(line, score.value),
                group_of[model],
                "".join(sorted(m.sign for m in score.marks)),
            ]
            for model, score in line.scores.items()
        ],
        "whyApart": [[one.against(other) for other in firsts] for one in firsts],
        "tests": [
            [*pair, test.difference.value, test.difference.interval, test.adjusted_p, test.is_real]
            for pair, test in line.tests.items()
        ],
    }
