"""From the results of all models on one dataset to its lines."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from vlbench.errors import UserError
from vlbench.interfaces.task import Figure, Json
from vlbench.report.comparison import (
    BY_CATEGORY,
    CALIBRATED,
    EDITED,
    NO_RECORDS,
    TIES,
    Basis,
    Line,
    Score,
    comparable_groups,
)
from vlbench.report.records import ImageNumbers, content_of, read_records, same_rows
from vlbench.report.results import HEADLINE, Result
from vlbench.statistics import Measurement, interval_of, measure
from vlbench.store import key_of

MOST_CATEGORIES = 15


@dataclass(frozen=True)
class _Scored:
    result: Result
    records: list[Json] | None
    scores: dict[str, Score]


def score_dataset(
    results: Sequence[Result], numbers: ImageNumbers, problems: list[str]
) -> tuple[dict[str, Line], dict[str, list[Json]]]:
    """The lines by the name of their figure, and the records behind them by model."""
    scored = {result.model: _score(result, numbers, problems) for result in results}
    main = comparable_groups({model: one.scores[HEADLINE] for model, one in scored.items()})[0]
    # The model whose rows and figures stand for the main group's.
    pattern = min((scored[model] for model in main), key=lambda one: one.records is None)
    for model, one in scored.items():
        if one.result.blind and model not in main:
            scored[model] = _on_rows_of(pattern, one, numbers)
    figures: dict[str, Figure] = {}
    for one in (pattern, *scored.values()):
        for name, stated in one.result.figures.items():
            figures.setdefault(name, stated.figure)
    lines = {
        name: Line(
            pattern.result.dataset,
            figure.label,
            {model: one.scores[name] for model, one in scored.items() if name in one.scores},
            figure.chance,
            _section(name, results),
        )
        for name, figure in figures.items()
    }
    lines |= _category_lines(pattern.result.dataset, figures[HEADLINE], scored, numbers)
    records = {model: one.records for model, one in scored.items() if one.records is not None}
    return {name: line for name, line in lines.items() if line.scores}, records


def _category_lines(
    dataset: str, headline: Figure, scored: Mapping[str, _Scored], numbers: ImageNumbers
) -> dict[str, Line]:
    """The headline figure in each of the largest categories, where the rows have several."""
    scores: dict[str, dict[str, Score]] = {}
    for model, one in scored.items():
        rows: dict[str, list[Json]] = {}
        for record in one.records or ():
            if isinstance(record.get("category"), str) and record["result"] != "unscored":
                rows.setdefault(record["category"], []).append(record)
        if len(rows) < 2:
            continue
        figure = replace(one.result.figures[HEADLINE].figure, by=None, weights=None)
        number, overall = numbers.within(dataset, one.records or ()), one.scores[HEADLINE]
        for name, own in rows.items():
            if found := measure(own, {name: figure}, number)[name]:
                count = len({record["id"] for record in own})
                scores.setdefault(name, {})[model] = replace(
                    _measured(overall, found, own),
                    basis=replace(overall.basis, rows=len(own)),
                    coverage=(count, count),
                )
    largest = sorted(scores, key=lambda name: -max(score.basis.rows for score in scores[name].values()))
    return {
        f"{BY_CATEGORY}: {name}": Line(dataset, name, scores[name], headline.chance, BY_CATEGORY)
        for name in largest[:MOST_CATEGORIES]
    }


def _measured(score: Score, found: Measurement, records: Sequence[Json]) -> Score:
    """The same model's score on a part of its records."""
    marks = score.marks | {TIES} if _often_ties(records) else score.marks - {TIES}
    return replace(
        score, value=found.value, interval=interval_of(found), measurement=found, marks=marks, whole=None
    )


def _section(figure: str, results: Sequence[Result]) -> str:
    """Each group of a `paper_table` among the metrics has a table, of the figures that are named after it."""
    tables = (result.metrics.get("paper_table") for result in results)
    groups = [
        name for table in tables if isinstance(table, dict) for name in table if figure.startswith(f"{name}_")
    ]
    return f"paper table, {max(groups, key=len)}" if groups else ""


def _score(result: Result, numbers: ImageNumbers, problems: list[str]) -> _Scored:
    records = None
    measured: dict[str, Measurement] = {}
    if result.ours:
        try:
            records, measured = _checked(result, numbers)
        except UserError as error:
            problems.append(f"{error} Its result is shown without paired tests or cases; run it again.")
    marks = {
        NO_RECORDS: records is None,
        CALIBRATED: result.metrics.get("calibrated") is True,
        EDITED: result.run.get("dataset", {}).get("pinned") is False,
        TIES: records is not None and _often_ties(records),
    }
    items = _items(result, records)
    scores = {}
    for name, stated in result.figures.items():
        found = measured.get(name)
        scores[name] = Score(
            value=stated.value if found is None else found.value,
            interval=stated.interval if found is None else interval_of(found),
            basis=Basis(items, result.rows, _protocol(result, stated.figure), known=result.ours),
            measurement=found,
            blind=result.blind,
            marks=frozenset(mark for mark, applies in marks.items() if applies),
            coverage=(result.counts.get("scored", result.rows), result.counts.get("listed", result.rows)),
        )
    return _Scored(result, records, scores)


def _checked(result: Result, numbers: ImageNumbers) -> tuple[list[Json], dict[str, Measurement]]:
    records = read_records(result)
    measured = _measure(result, records, numbers)
    for name, stated in result.figures.items():
        if name not in measured or not abs(measured[name].value - stated.value) <= 1e-4:
            raise UserError(f"{result.records_path} does not give the {name} of {result.path.name}.")
    return records, measured


def _measure(result: Result, records: list[Json], numbers: ImageNumbers) -> dict[str, Measurement]:
    figures = {name: stated.figure for name, stated in result.figures.items()}
    try:
        measured = measure(records, figures, numbers.within(result.dataset, records))
    except (KeyError, TypeError, OverflowError) as error:
        raise UserError(f"{result.records_path} lacks a number that {result.path.name} needs.") from error
    return {name: found for name, found in measured.items() if found is not None}


def _often_ties(records: Sequence[Json]) -> bool:
    ties = sum("pos_score" in row and row["pos_score"] == row.get("neg_score") for row in records)
    return ties >= len(records) / 10


def _items(result: Result, records: list[Json] | None) -> str | None:
    if not result.ours:
        return None
    if records and not result.run.get("items_hash"):
        return key_of(*(repr(content_of(row)) for row in records if row["result"] != "unscored")).hex()
    return str(result.run.get("items_hash") or result.path)


def _protocol(result: Result, figure: Figure) -> frozenset[tuple[str, str]]:
    rules: Mapping[str, object] = {
        **result.run.get("protocol", {}),
        "the figure's formula": [figure.value, figure.per, figure.by, figure.weights],
    }
    return frozenset((name, json.dumps(value, sort_keys=True)) for name, value in rules.items())


def _on_rows_of(pattern: _Scored, blind: _Scored, numbers: ImageNumbers) -> _Scored:
    """A blind model needs no photos, so it has rows that the others skipped. Score it on theirs."""
    if blind.records is None or pattern.records is None:
        return blind
    if blind.result.run.get("protocol") != pattern.result.run.get("protocol"):
        return blind
    records = same_rows(blind.records, [row for row in pattern.records if row["result"] != "unscored"])
    if records is None or any(record["result"] == "unscored" for record in records):
        return blind
    try:
        measured = _measure(pattern.result, records, numbers)
    except UserError:
        return blind
    scores = {
        name: replace(
            _measured(blind.scores[HEADLINE], found, records),
            basis=pattern.scores[name].basis,
            coverage=pattern.scores[name].coverage,
            whole=blind.scores.get(name),
        )
        for name, found in measured.items()
    }
    return _Scored(blind.result, records, scores) if HEADLINE in scores else blind
