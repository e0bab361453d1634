"""Writing the page, with the tables, charts and data that it links to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template

from vlbench.interfaces.task import Json, Table
from vlbench.report import tables, wording
from vlbench.report.boards import Board
from vlbench.report.charts import Chart, draw_charts, looks_of
from vlbench.report.comparison import Line
from vlbench.report.findings import Findings
from vlbench.report.folder import INDEX, Draft
from vlbench.report.results import Result, is_number

_SWAPS_SHOWN = 25
_SWAPS_EXPORTED = 100


@dataclass(frozen=True)
class _Exhibit:
    board: Board
    name: str
    charts: list[Chart]


def write_page(findings: Sequence[Findings], problems: Sequence[str], draft: Draft) -> None:
    results = [result for task in findings for result in task.results]
    models = sorted({result.model for result in results})
    looks = looks_of(models, {result.model for result in results if result.blind})

    def exhibit(board: Board) -> _Exhibit:
        name = draft.unique_name(f"{board.task}-{board.title}")
        tables.export_board(board, draft.root / "tables" / name)
        return _Exhibit(board, name, draw_charts(board, looks, draft.root / "charts" / name))

    data = {
        "comparisons": draft.write_data("comparisons", [_comparisons(task) for task in findings]),
        "samples": draft.write_data("samples", [sample for task in findings for sample in task.samples]),
        "swaps": draft.write_data("swaps", list(_swaps(findings, _SWAPS_SHOWN))),
    }
    _export_everything(findings, draft)
    page = _template().render(
        tasks=[
            {
                "name": task.task,
                "exhibits": [exhibit(board) for board in task.boards],
                "metrics": _further_metrics(task.results),
                "notes": _notes(task.results),
                "methods": _methods(task.results),
            }
            for task in findings
        ],
        looks=looks,
        results=results,
        problems=problems,
        data=data,
        can_compare=any(len(line.scores) > 1 for task in findings for line in task.lines),
        has_samples=any(task.samples for task in findings),
        has_swaps=any(task.swaps for task in findings),
        today=datetime.now(UTC).date(),
    )
    (draft.root / INDEX).write_text(page, encoding="utf-8", errors="replace")


@cache
def _template() -> Template:
    def asset(name: str) -> str:
        return (files("vlbench.report") / "assets" / name).read_text(encoding="utf-8")

    environment = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=asset, say=wording)
    return environment.get_template("page.html")


def _export_everything(findings: Sequence[Findings], draft: Draft) -> None:
    """The names have a dot, which no board's has."""
    folder = draft.root / "tables"
    lines = [(task.task, line) for task in findings for line in task.lines]
    tables.write_scores(folder / "all.scores.csv", lines)
    tables.write_tests(folder / "all.paired_tests.csv", lines)
    metrics = (
        (result.task, result.dataset, result.model, name, value)
        for task in findings
        for result in task.results
        for name, value in tables.flattened({**result.metrics, "counts": result.counts})
    )
    tables.write_csv(folder / "all.metrics.csv", ["task", "dataset", "model", "metric", "value"], metrics)
    swaps = (
        (entry["task"], entry["dataset"] or "(all)", entry["model"], *swap)
        for entry in _swaps(findings, _SWAPS_EXPORTED)
        for swap in entry["swaps"]
    )
    header = ["task", "dataset", "model", "true_words", "false_words", "fooled", "tried"]
    tables.write_csv(folder / "all.word_swaps.csv", header, swaps)


def _comparisons(task: Findings) -> Json:
    ranked = dict.fromkeys(model for board in task.boards for model in board.models)
    return {
        "task": task.task,
        "models": list(ranked),
        "lines": [_pairs(line) for line in task.lines],
        "cases": list(task.cases.items()),
    }


def _pairs(line: Line) -> Json:
    group_of = {model: index for index, group in enumerate(line.groups) for model in group}
    firsts = [line.scores[group[0]].basis for group in line.groups]
    return {
        "subject": line.subject,
        "label": line.label,
        "isMean": bool(line.main.basis.datasets),
        "isTallied": not (line.main.basis.datasets or line.section),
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


def _swaps(findings: Sequence[Findings], count: int) -> Iterator[Json]:
    for task in findings:
        for (model, dataset), counts in task.swaps.items():
            yield {"task": task.task, "model": model, "dataset": dataset, "swaps": counts.worst(count)}


def _further_metrics(results: Sequence[Result]) -> Table | None:
    """The single numbers among the metrics, unless they only repeat the figures."""
    names = list(
        dict.fromkeys(
            name
            for result in results
            for name, value in result.metrics.items()
            if is_number(value) and all(abs(value - one.value) > 1e-9 for one in result.figures.values())
        )
    )
    rows = [
        [result.dataset, result.model] + [_number(result.metrics.get(name)) for name in names]
        for result in sorted(results, key=lambda result: (result.dataset, result.model))
    ]
    return Table("Further metrics", ["Dataset", "Model", *names], rows) if names else None


def _number(value: Any) -> str:
    if not is_number(value):
        return "–"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def _notes(results: Sequence[Result]) -> list[tuple[str, str]]:
    """Each note once, with the results that carry it."""
    carriers: dict[str, list[Result]] = {}
    for result in results:
        for note in result.notes:
            carriers.setdefault(note, []).append(result)
    return [
        (
            f"{_some([one.model for one in own], 'models')} on {_some([one.dataset for one in own], 'datasets')}",
            note,
        )
        for note, own in carriers.items()
    ]


def _some(names: Sequence[str], plural: str) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct) if len(distinct) <= 3 else f"{len(distinct)} {plural}"


def _methods(results: Sequence[Result]) -> list[tuple[str, str, str]]:
    """(model, how it scores, under which protocol), each once."""
    methods = (
        (
            result.model,
            result.run.get("score_formula")
            or ("" if result.ours else f"{result.model_name}, run by VL-CheckList"),
            "; ".join(f"{name}: {value}" for name, value in result.run.get("protocol", {}).items()),
        )
        for result in results
    )
    return sorted(set(methods))
