"""The table that ends a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from vlbench import terminal
from vlbench.interfaces.task import Json, Table

_LONGEST_REASON = 70


@dataclass(frozen=True)
class Outcome:
    names: tuple[str, str, str]
    """Of the model, the task and the dataset."""
    state: str
    """done, skipped or failed."""
    detail: str
    """The result's path, or the reason that there is none."""
    result: Json | None = None
    tables: Sequence[Table] = ()


def print_outcomes(outcomes: Sequence[Outcome]) -> None:
    notes: dict[str, list[str]] = {}
    for outcome in outcomes:
        label = " / ".join(outcome.names)
        for table in outcome.tables:
            if len(outcomes) == 1 or not table.minor:
                terminal.print_table(Table(f"{label}: {table.title}", table.header, table.rows))
        for note in outcome.result["notes"] if outcome.result else ():
            notes.setdefault(note, []).append(label)
    header = ("model", "task", "dataset", "accuracy", "95% interval", "scored", "missing", "ties", "result")
    rows = [(*outcome.names, *_figures(outcome)) for outcome in outcomes]
    terminal.print_table(Table("", header, rows), fold=False)
    console = terminal.out()
    if notes:
        console.print()
    for note, labels in notes.items():
        others = f" and {len(labels) - 1} more" if len(labels) > 1 else ""
        console.print(f"{labels[0]}{others}: {note}" if len(outcomes) > 1 else note)


def _figures(outcome: Outcome) -> tuple[str, ...]:
    if outcome.result is None:
        reason = outcome.detail.splitlines()[-1]
        cut = "..." if len(reason) > _LONGEST_REASON else ""
        return outcome.state, "", "", "", "", reason[:_LONGEST_REASON] + cut
    counts, headline = outcome.result["counts"], outcome.result["figures"]["total_acc"]
    label, interval = headline["label"], headline["interval"]
    return (
        f"{headline['estimate']:.1%}" + ("" if label == "accuracy" else f" ({label})"),
        f"{100 * interval[0]:.1f} to {100 * interval[1]:.1f}" if interval else "",
        f"{counts['scored']}/{counts['listed']}",
        str(counts["missing"]),
        str(counts.get("ties", "")),
        outcome.detail,
    )
