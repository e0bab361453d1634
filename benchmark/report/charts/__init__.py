"""A table's charts, as PNG and PDF files."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from vlbench.analysis.folder import Analysis
from vlbench.analysis.rows import Row
from vlbench.analysis.scoring import MOST_CATEGORIES
from vlbench.analysis.series import Series
from vlbench.report.charts.bars import bars
from vlbench.report.charts.curves import curves, has_curve
from vlbench.report.charts.radar import radar
from vlbench.report.charts.scatter import scatter
from vlbench.report.charts.style import STYLE, Look, subject_of
from vlbench.report.tables.boards import Board


@dataclass(frozen=True)
class Chart:
    kind: str
    """`radar`, `bars`, `scatter`, or `curve` and for a further label its number."""
    address: str
    """Of both files, without the suffix."""
    width: int
    height: int


def draw_charts(
    board: Board,
    looks: Mapping[str, Look],
    series: Mapping[str, Sequence[Series]],
    stem: Path,
    chosen: Collection[str] = (),
) -> list[Chart]:
    """Write the board's charts to files whose names begin with `stem`. `series` has those of each label.

    `chosen` are the models that `--select` took, which the curves mark.
    """
    if board.kind == "ranking":
        # Where one dataset of a suite was run, the suite's mean and its part would be the same panel twice.
        panels = {subject_of(line, line.name): line for line in board.lines}
        board = replace(board, lines=list(panels.values()))
    drawers: dict[str, Callable[[], Figure]] = {}
    is_by_aspect = board.kind == "aspects" or board.has_aspects
    if is_by_aspect and len(board.lines) >= 3 and all(line.percent for line in board.lines):
        drawers["radar"] = partial(radar, board, looks)
    if len(board.lines) <= MOST_CATEGORIES:
        drawers["bars"] = partial(bars, board, looks)
        for number, (axis, own) in enumerate(series.items(), 1):
            if board.kind != "categories" and has_curve(board, own):
                drawers["curve" if number == 1 else f"curve-{number}"] = partial(
                    curves, board, looks, axis, own, chosen
                )
    return _saved(drawers, stem)


def draw_scatter(
    analysis: Analysis, rows: Sequence[Row], x: str, y: str, names: Mapping[str, str], stem: Path
) -> Chart:
    """Write the column `y` against the column `x` for these rows, with all the steps of the methods among them."""
    every = analysis.steps_of(rows)
    columns = [analysis.column(every, name) for name in (x, y)]
    chosen = [model for row in rows if row.selected_on for model in row.models]
    return _saved(
        {"scatter": partial(scatter, columns[0], columns[1], analysis.curves_of(rows), names, chosen)}, stem
    )[0]


def _saved(drawers: Mapping[str, Callable[[], Figure]], stem: Path) -> list[Chart]:
    charts = []
    # The user's own matplotlibrc, which may turn LaTeX on, is set aside.
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        for kind, draw in drawers.items():
            figure = draw()
            name = f"{stem.name}-{kind}"
            figure.savefig(stem.with_name(f"{name}.png"), dpi=160)
            figure.savefig(stem.with_name(f"{name}.pdf"), metadata={"CreationDate": None})
            width, height = (round(side * 100) for side in figure.get_size_inches())
            charts.append(Chart(kind, f"{stem.parent.name}/{name}", width, height))
    return charts
