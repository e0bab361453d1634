"""Everything that the report says of one task. The records of only one dataset are in memory at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vlbench.analysis.comparison import Line
from vlbench.analysis.entries import Entry
from vlbench.analysis.records import ImageNumbers
from vlbench.analysis.scoring import lines_of, score_all
from vlbench.interfaces.task import Json
from vlbench.ordering import natural
from vlbench.report.boards import Board, boards_of
from vlbench.report.folder import Draft
from vlbench.report.page.cases import Cases, categories_in
from vlbench.report.page.swaps import SwapCounts, count_swaps
from vlbench.report.published import References


@dataclass
class Findings:
    task: str
    entries: Sequence[Entry]
    base: str | None
    boards: list[Board] = field(default_factory=list)
    samples: list[Json] = field(default_factory=list)
    datasets: list[Json] = field(default_factory=list)
    """What the page's filters need of each, and the address of the script that holds its records."""
    swaps: dict[tuple[str, str], SwapCounts] = field(default_factory=dict)
    """By model and dataset. The dataset "" stands for all together."""

    @property
    def lines(self) -> list[tuple[Board, Line]]:
        """Each once, though a dataset's headline can be on two boards."""
        boards = {line: board for board in self.boards for line in board.lines}
        return [(board, line) for line, board in boards.items()]


def examine(
    entries: Sequence[Entry], base: str | None, references: References, draft: Draft, problems: list[str]
) -> Findings:
    """`base` counts only in a task that it has run."""
    entries = sorted(entries, key=lambda entry: (natural(entry.dataset), entry.blind, natural(entry.model)))
    first = entries[0]
    findings = Findings(first.result.task, entries, base if any(e.model == base for e in entries) else None)
    by_dataset: dict[str, list[Entry]] = {}
    for entry in entries:
        by_dataset.setdefault(entry.dataset, []).append(entry)
    numbers = ImageNumbers()
    lines = {}
    for dataset, own in by_dataset.items():
        scored = score_all(own, numbers, problems)
        lines[dataset] = lines_of(scored, numbers, findings.base)
        cases = Cases(scored, draft.pictures, problems)
        findings.samples += cases.samples()
        table = cases.records()
        findings.datasets.append(
            {
                "task": findings.task,
                "dataset": dataset,
                "models": [entry.model for entry in own],
                "source": table and draft.write_data(f"records-{findings.task}-{dataset}", table),
                "categories": categories_in(table) if table else [],
                "hasUnscored": bool(table and any("-" in model["right"] for model in table["models"])),
                **words_of(first),
            }
        )
        for model, counts in count_swaps(scored).items():
            findings.swaps.setdefault((model, ""), SwapCounts()).add(counts)
            findings.swaps[model, dataset] = counts
    findings.boards = boards_of(entries, lines, references)
    return findings


def words_of(entry: Entry) -> Json:
    """For the page's scripts."""
    about = entry.about
    return {
        "good": about.good,
        "bad": about.bad,
        "modelWord": entry.model_word,
        "datasetWord": entry.dataset_word,
    }
