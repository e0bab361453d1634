"""Everything that the report says of one task. The records of only one dataset are in memory at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vlbench.interfaces.task import Json
from vlbench.report.boards import Board, boards_of
from vlbench.report.comparison import Line
from vlbench.report.folder import Draft
from vlbench.report.gallery import disagreements, samples_of
from vlbench.report.records import ImageNumbers
from vlbench.report.results import Result
from vlbench.report.scoring import score_dataset
from vlbench.report.swaps import SwapCounts, count_swaps

# Thumbnails are the slowest and the largest part of a report, so a task's datasets share a budget.
_PHOTOS_PER_TASK = 600
_PHOTOS_PER_DATASET = 150


@dataclass
class Findings:
    task: str
    results: Sequence[Result]
    boards: list[Board] = field(default_factory=list)
    samples: list[Json] = field(default_factory=list)
    cases: dict[str, str] = field(default_factory=dict)
    """By dataset, the address of the script that holds its disagreements."""
    swaps: dict[tuple[str, str], SwapCounts] = field(default_factory=dict)
    """By model and dataset. The dataset "" stands for all together."""

    @property
    def lines(self) -> list[Line]:
        """Each once, though a dataset's headline can be on two boards."""
        return list(dict.fromkeys(line for board in self.boards for line in board.lines))


def examine(task: str, results: Sequence[Result], draft: Draft, problems: list[str]) -> Findings:
    findings = Findings(task, results)
    by_dataset: dict[str, list[Result]] = {}
    for result in sorted(results, key=lambda result: (result.dataset.casefold(), result.blind, result.model)):
        by_dataset.setdefault(result.dataset, []).append(result)
    photos = min(_PHOTOS_PER_DATASET, _PHOTOS_PER_TASK // len(by_dataset))
    numbers = ImageNumbers()
    lines = {}
    for dataset, own in by_dataset.items():
        lines[dataset], records = score_dataset(own, numbers, problems)
        for result in own:
            findings.samples += samples_of(result, draft.pictures, problems)
        if cases := disagreements(records, own, draft.pictures, photos):
            findings.cases[dataset] = draft.write_data(f"cases-{task}-{dataset}", cases)
        for model, counts in count_swaps(records).items():
            findings.swaps.setdefault((model, ""), SwapCounts()).add(counts)
            findings.swaps[model, dataset] = counts
    findings.boards = boards_of(task, lines)
    return findings
