"""Writing the page, with the tables, charts and data that it links to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template

from vlbench.analysis.series import Labelled, Series
from vlbench.ordering import natural
from vlbench.report import legends, wording
from vlbench.report.boards import Board
from vlbench.report.charts import Chart, draw_charts
from vlbench.report.charts.style import looks_of
from vlbench.report.export import tables
from vlbench.report.export.sheets import sheet_of
from vlbench.report.findings import Findings
from vlbench.report.folder import INDEX, OUTDATED, Draft, write_script
from vlbench.report.options import Options
from vlbench.report.page import payloads
from vlbench.report.paper import arranged, choice_of, paper_of
from vlbench.report.pictures import MOST_PICTURES

_SWAPS_SHOWN = 25
_SWAPS_EXPORTED = 100
_FOLDER_BYTES, _LEAST_PICTURE_BYTES = 45e6, 10e6


@dataclass(frozen=True)
class _Exhibit:
    board: Board
    name: str
    charts: list[Chart]


def write_page(findings: Sequence[Findings], options: Options, problems: Sequence[str], draft: Draft) -> None:
    entries = [entry for task in findings for entry in task.entries]
    labelled = Labelled([entry.stored for entry in entries])
    curves = labelled.curves()
    runs = {one.name for series in curves.values() for one in series}
    paper = _paper(findings, labelled, options, runs, draft)
    curves = {
        axis: [replace(one, name=options.names.get(one.name, one.name)) for one in series]
        for axis, series in curves.items()
    }
    models = sorted({entry.model for entry in entries}, key=natural)
    blind = {entry.model for entry in entries if entry.blind}
    looks = looks_of(models, blind, next(iter(curves.values()), []), options.names)

    def exhibit(board: Board) -> _Exhibit:
        name = draft.unique_name(f"{board.task}-{board.title}")
        tables.write_scores(draft.root / "tables" / f"{name}.csv", [(board, line) for line in board.lines])
        tables.write_sheet(sheet_of(board), draft.root / "tables" / name)
        return _Exhibit(board, name, draw_charts(board, looks, curves, draft.root / "charts" / name))

    exhibits = [[exhibit(board) for board in task.boards] for task in findings]
    _export_everything(findings, curves, draft)
    comparisons, swaps = payloads.comparisons(findings), list(payloads.swaps(findings, _SWAPS_SHOWN))
    samples = {
        "datasets": [dataset for task in findings for dataset in task.datasets],
        "drawn": [table for task in findings for table in task.samples],
    }
    has_cases = samples["drawn"] or any(dataset["source"] for dataset in samples["datasets"])
    data = {
        "paper": paper,
        "comparisons": comparisons and draft.write_data("comparisons", comparisons),
        "swaps": swaps and draft.write_data("swaps", swaps),
        "samples": has_cases and draft.write_data("samples", samples),
        "outdated": write_script(draft.root, OUTDATED, ""),
    }
    room = max(_LEAST_PICTURE_BYTES, _FOLDER_BYTES - draft.size())
    limits = (MOST_PICTURES, room) if options.photos is None else (options.photos, math.inf)
    data["pictures"] = draft.write_data("pictures", draft.pictures.store(*limits))
    page = _template().render(
        tasks=list(zip(findings, exhibits, strict=True)),
        looks=looks,
        entries=entries,
        problems=problems,
        data=data,
        base=options.base,
        today=datetime.now(UTC).date(),
    )
    (draft.root / INDEX).write_text(page, encoding="utf-8", errors="replace")


def _paper(
    findings: Sequence[Findings], labelled: Labelled, options: Options, runs: set[str], draft: Draft
) -> str:
    """Export the paper's table, and return the address of its data. Empty if no task has a column for it."""
    seeds = labelled.seeds()
    paper = paper_of([board for task in findings for board in task.boards], seeds)
    # A display name may be that of a curve, which is no row.
    names = {key: name for key, name in options.names.items() if key not in runs or key in paper.rows}
    choice = choice_of(paper, replace(options, names=names), seeds)
    if not choice.columns:
        return ""
    stem = draft.root / "tables" / draft.unique_name("paper")
    tables.write_sheet(arranged(paper, choice), stem)
    tables.write_paper(stem.with_suffix(".csv"), paper, choice, seeds)
    return draft.write_data("paper-table", payloads.paper_data(paper, choice))


@cache
def _template() -> Template:
    def asset(name: str) -> str:
        return (files("vlbench.report.page") / "assets" / name).read_text(encoding="utf-8")

    environment = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=asset, say=wording, legends=legends)
    return environment.get_template("page.html")


def _export_everything(
    findings: Sequence[Findings], curves: Mapping[str, Sequence[Series]], draft: Draft
) -> None:
    """The names have a dot, which no board's has."""
    folder = draft.root / "tables"
    lines = [pair for task in findings for pair in task.lines]
    entries = [entry for task in findings for entry in task.entries]
    tables.write_scores(folder / "all.scores.csv", lines)
    tables.write_tests(folder / "all.paired_tests.csv", lines)
    tables.write_curves(folder / "all.curves.csv", lines, curves)
    tables.write_metrics(folder / "all.metrics.csv", entries)
    tables.write_swaps(folder / "all.word_swaps.csv", payloads.swaps(findings, _SWAPS_EXPORTED), entries)
