"""Writing the page, with the tables, charts and data that it links to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template

from vlbench.analysis.series import Series
from vlbench.analysis.tables import Analysis
from vlbench.report import baselines, controls, legends, wording
from vlbench.report.boards import Board
from vlbench.report.charts import Chart, draw_charts
from vlbench.report.charts.style import looks_of
from vlbench.report.export import tables
from vlbench.report.export.sheets import control_cell, score_cell, sheet_of
from vlbench.report.findings import Findings, Overview, advice_on_labels
from vlbench.report.folder import INDEX, OUTDATED, Draft, write_script
from vlbench.report.naming import curve_names
from vlbench.report.options import Options
from vlbench.report.page import payloads
from vlbench.report.page.pictures import MOST_PICTURES
from vlbench.report.paper import PaperTable
from vlbench.report.published import Published

_SWAPS_SHOWN = 25
_SWAPS_EXPORTED = 100
_FOLDER_BYTES, _LEAST_PICTURE_BYTES = 45e6, 10e6


@dataclass(frozen=True)
class _WrittenBoard:
    board: Board
    name: str
    """The stem of its files, and its anchor."""
    charts: list[Chart]


def write_page(
    findings: Sequence[Findings],
    overview: Overview,
    paper_tables: Sequence[PaperTable],
    plots: Mapping[str, Chart],
    *,
    analysis: Analysis,
    published: Sequence[Published],
    options: Options,
    problems: Sequence[str],
    output_dir: Path,
    draft: Draft,
) -> None:
    entries = [entry for task in findings for entry in task.entries]
    names, curves = overview.names.plain, {}
    for axis, series in analysis.labelled.curves().items():
        titles = {
            **names,
            **curve_names(options.top.names, analysis.labelled, [(axis, one) for one in series]),
        }
        curves[axis] = [replace(one, name=titles.get(one.name, one.name)) for one in series]
    blind = {entry.model for entry in entries if entry.blind}
    looks = looks_of(analysis.models, blind, next(iter(curves.values()), []), names)
    looks |= {row.key: looks[row.models[0]] for row in (*overview.rows, overview.base) if row}
    looks |= {method.key: looks[method.models[-1]] for method in analysis.labelled.methods}
    chosen = [model for row in overview.rows if row.selected_on for model in row.models]
    # The user's names are taken first, so that no task's table gets one of them.
    for name in options.tables:
        draft.unique_name(name)

    def write_board(board: Board) -> _WrittenBoard:
        name = draft.unique_name(f"{board.task}-{board.title}")
        tables.write_scores(draft.root / "tables" / f"{name}.csv", [(board, line) for line in board.lines])
        tables.write_sheet(sheet_of(board), draft.root / "tables" / name, options.top.width)
        return _WrittenBoard(
            board, name, draw_charts(board, looks, curves, draft.root / "charts" / name, chosen)
        )

    boards = [[write_board(board) for board in task.boards] for task in findings]
    _export_everything(findings, curves, draft)
    arranging = payloads.draft_figures(analysis, overview, paper_tables, published)
    arranging |= payloads.commands(paper_tables, options, output_dir)
    comparisons, swaps = payloads.comparisons(findings), list(payloads.swaps(findings, _SWAPS_SHOWN))
    samples = {
        "datasets": [dataset for task in findings for dataset in task.datasets],
        "drawn": [table for task in findings for table in task.samples],
    }
    has_cases = samples["drawn"] or any(dataset["source"] for dataset in samples["datasets"])
    data = {
        "paper": draft.write_data("paper-table", arranging),
        "comparisons": comparisons and draft.write_data("comparisons", comparisons),
        "swaps": swaps and draft.write_data("swaps", swaps),
        "samples": has_cases and draft.write_data("samples", samples),
        "outdated": write_script(draft.root, OUTDATED, ""),
    }
    room = max(_LEAST_PICTURE_BYTES, _FOLDER_BYTES - draft.size())
    limits = (MOST_PICTURES, room) if options.photos is None else (options.photos, math.inf)
    data["pictures"] = draft.write_data("pictures", draft.pictures.store(*limits))
    page = _template().render(
        tasks=list(zip(findings, boards, strict=True)),
        tables=[tables.write_paper_table(table, draft.root / "tables") for table in paper_tables],
        plots=plots,
        advice=advice_on_labels(analysis),
        looks=looks,
        entries=entries,
        problems=problems,
        data=data,
        base=next((names.get(task.base, task.base) for task in findings if task.base), None),
        select=options.top.select,
        today=datetime.now(UTC).date(),
    )
    (draft.root / INDEX).write_text(page, encoding="utf-8", errors="replace")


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
    environment.globals.update(
        asset=asset, say=wording, legends=legends, controls=controls, baselines=baselines
    )
    environment.globals.update(score_cell=score_cell, control_cell=control_cell)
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
