"""The tables that end a run: the cells, and then the suites' roll-ups."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from vlbench import terminal
from vlbench.cli.cell_tables import Row, print_cells, print_wrapped
from vlbench.config.suites import RollUp, Suite, built_in_roll_ups, for_task
from vlbench.interfaces.task import Table
from vlbench.run.status import CellStatus, Headline

_STATES = {"done": "scored", "reused": "finished earlier", "skipped": "skipped", "failed": "failed"}


def print_outcomes(outcomes: Sequence[CellStatus], suites: Sequence[Suite] = ()) -> None:
    for outcome in outcomes:
        for table in outcome.tables:
            terminal.print_table(Table(f"{outcome.label}: {table.title}", table.header, table.rows))
    _print_cells(outcomes)
    terminal.out().print()
    if len(outcomes) == 1:
        _print_single(outcomes[0])
    else:
        _print_notes(outcomes)
        _print_count(outcomes)
    _print_roll_ups(outcomes, suites)


def print_report(outcomes: Sequence[CellStatus], output_dir: Path, build: bool) -> None:
    """Build the report, or say that it is out of date, and warn of figures far from the published ones."""
    from vlbench.report import build_report

    ours = [Path(outcome.detail) for outcome in outcomes if outcome.built_in]
    outdated = not build and (output_dir / "report").is_dir() and any(o.state == "done" for o in outcomes)
    if ours or outdated:
        from vlbench.report import hints

        for line in [*hints.far_from_published(ours), hints.mark_outdated(output_dir) if outdated else ""]:
            if line:
                terminal.err().print(line)
    if build:
        terminal.out().print(f"\nReport: {build_report(output_dir)}")


def _print_cells(outcomes: Sequence[CellStatus]) -> None:
    headlines = [outcome.headline for outcome in outcomes if outcome.headline]
    labels = {_label(headline) for headline in headlines}
    shared = labels.pop() if len(labels) == 1 else "figure"
    # A column of noughts is left out.
    counted = [name for name in ("missing", "ties") if any(getattr(headline, name) for headline in headlines)]
    header = ("model", "task", "dataset", shared, "95% interval", "scored", *counted)
    rows: list[Row] = []
    for outcome in outcomes:
        if (headline := outcome.headline) is None:
            rows.append((*outcome.names, outcome.state, (outcome.detail.splitlines() or [""])[-1]))
            continue
        low, high = (_number(end, headline).rstrip("%") for end in headline.interval or (0, 0))
        rows.append(
            (
                *outcome.names,
                _figure(headline.value, headline, shared),
                f"{low} to {high}" if headline.interval else "",
                f"{headline.scored}/{headline.listed}",
                *("" if (count := getattr(headline, name)) is None else str(count) for name in counted),
            )
        )
    print_cells(header, rows)


def _print_single(outcome: CellStatus) -> None:
    console = terminal.out()
    for note in outcome.notes:
        console.print(note)
    if outcome.headline:
        console.print(f"Result: {outcome.detail}")
    if outcome.state == "reused":
        console.print("It was finished earlier. overwrite=true runs it again.")


def _print_notes(outcomes: Sequence[CellStatus]) -> None:
    first: dict[str, str] = {}
    counts = Counter(note for outcome in outcomes for note in outcome.notes)
    for outcome in outcomes:
        for note in outcome.notes:
            first.setdefault(note, outcome.label)
    for note, label in first.items():
        print_wrapped(f"{label}{f' and {counts[note] - 1} more' if counts[note] > 1 else ''}: {note}")


def _print_count(outcomes: Sequence[CellStatus]) -> None:
    states = Counter(outcome.state for outcome in outcomes)
    counts = ", ".join(f"{states[state]:,} {words}" for state, words in _STATES.items() if state in states)  # type: ignore[index]
    again = " (overwrite=true runs finished cells again)" if "reused" in states else ""
    print_wrapped(f"{len(outcomes):,} cells: {counts}{again}.")
    for folder in dict.fromkeys(Path(outcome.detail).parents[2] for outcome in outcomes if outcome.headline):
        terminal.out().print(f"Results: {folder / '<model>/<task>/<dataset>.json'}")


def _print_roll_ups(outcomes: Sequence[CellStatus], suites: Sequence[Suite]) -> None:
    """Of the suites that were named, and of any other all of whose datasets were run."""
    runs: dict[tuple[str, str], dict[str, Headline]] = {}
    for outcome in outcomes:
        if outcome.headline:
            runs.setdefault(outcome.names[:2], {})[outcome.names[2]] = outcome.headline
    named = list(dict.fromkeys(roll_up for suite in suites for roll_up in suite.roll_ups))
    others = [roll_up for roll_up in built_in_roll_ups() if roll_up not in named] if len(outcomes) > 1 else []
    rows = []
    for (model, task), headlines in runs.items():
        whole = (
            []
            if named
            else [r for r in others if len(r.datasets) > 1 and headlines.keys() >= set(r.datasets)]
        )
        for roll_up in for_task([*named, *whole], task):
            rows += [(model, task, *row) for row in _roll_up_rows(roll_up, headlines)]
    if rows:
        print_cells(("model", "task", "suite", "mean", "datasets", "scored"), rows)


def _roll_up_rows(suite: RollUp, headlines: dict[str, Headline]) -> Iterator[Row]:
    for name, mean in [*((f"{suite.name}/{part.name}", part) for part in suite.means), (suite.name, suite)]:
        parts = {dataset: headlines[dataset] for dataset in mean.datasets if dataset in headlines}
        value = mean.value(
            {d: part.value for d, part in parts.items()}, {d: part.scored for d, part in parts.items()}
        )
        if value is None:
            continue
        wanted = len(mean.datasets)
        yield (
            name,
            _number(value, next(iter(parts.values()))),
            f"{len(parts)}/{wanted}" + (" (incomplete)" if len(parts) < wanted else ""),
            f"{sum(part.scored for part in parts.values())}/{sum(part.listed for part in parts.values())}",
        )


def _label(headline: Headline) -> str:
    return headline.label if headline.higher_is_better else f"{headline.label}, lower is better"


def _figure(value: float, headline: Headline, heading: str) -> str:
    label = _label(headline)
    return _number(value, headline) + ("" if label in (heading, "accuracy") else f" ({label})")


def _number(value: float, headline: Headline) -> str:
    if headline.percent:
        return f"{value:.1%}"
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:#.4g}"
