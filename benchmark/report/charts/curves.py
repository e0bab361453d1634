"""Figures against a numeric label, such as the training step."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from vlbench.analysis.comparison import Line
from vlbench.analysis.series import Series, point_of
from vlbench.report.boards import Board
from vlbench.report.charts.style import DASHED, FAINT, INK, Look, footnote, label, nth_style, titled


def has_curve(board: Board, series: Sequence[Series]) -> bool:
    models = set(board.models)
    return any(sum(not models.isdisjoint(members) for members in one.steps.values()) > 1 for one in series)


def curves(board: Board, looks: Mapping[str, Look], axis: str, series: Sequence[Series]) -> Figure:
    """A panel for each line, and in it a curve for each series."""
    rows = math.ceil(len(board.lines) / 4)
    columns = math.ceil(len(board.lines) / rows)
    column, row = max(2.9, 6.4 / columns), 2.7 if rows > 1 else 3.3
    width = 0.15 + columns * column
    shown = {
        one.name: (one, nth_style(index))
        for index, one in enumerate(sorted(series, key=lambda one: len(one.steps) < 2))
        if any(model in board.models for members in one.steps.values() for model in members)
    }
    handles = {
        name: Line2D([], [], color=colour, marker=marker, linestyle=dashes, markersize=4)
        for name, (_, (colour, marker, dashes)) in shown.items()
    }
    if (base := board.lines[0].base) in board.models:
        handles[f"{looks[base].name} (base)"] = Line2D([], [], color=INK, linewidth=1.2, linestyle=":")
    seeded = any(len(members) > 1 for one, _ in shown.values() for members in one.steps.values())
    first = "Whiskers: 95% intervals, resampled by image."
    first += " With several seeds: their mean, and a band of one standard deviation." * seeded
    first += " Hollow markers are not comparable with the rest." * any(
        len(line.groups) > 1 for line in board.lines
    )
    note = footnote(board, first, "line", width)
    across = int(width // 2.6)
    below = 0.2 + 0.14 * len(note)
    height = 0.45 + rows * row + below + 0.2 * math.ceil(len(handles) / across)
    figure = titled(board, width, height, note)
    for index, line in enumerate(board.lines):
        down, right = divmod(index, columns)
        x, y = 0.6 + right * column, height - 0.45 - (down + 1) * row + 0.55
        axes = figure.add_axes((x / width, y / height, (column - 0.65) / width, (row - 0.85) / height))
        for one, style in shown.values():
            _curve(axes, line, one, *style)
        _frame(axes, line, [step for one, _ in shown.values() for step in one.steps])
        axes.set_title(label(board.name_of(line), 28), loc="left", y=1, fontsize=9, fontweight="bold")
        axes.set_xlabel(label(axis), fontsize=8)
    # A label that starts with an underscore would be left out of the legend, so the names go in afterwards.
    place = (0.5, (below - 0.1) / height)
    blanks = ["series"] * len(handles)
    legend = figure.legend(
        handles.values(),
        blanks,
        loc="lower center",
        bbox_to_anchor=place,
        ncols=across,
        frameon=False,
        fontsize=8,
    )
    for text, name in zip(legend.get_texts(), handles, strict=True):
        text.set_text(label(name))
    return figure


def _curve(axes: Axes, line: Line, series: Series, colour: str, marker: str, dashes: str) -> None:
    points = {step: point for step, members in series.steps.items() if (point := point_of(line, members))}
    joined = {step: point for step, point in points.items() if point.models[0] in line.groups[0]}
    values = [point.value * line.scale for point in joined.values()]
    axes.plot(
        list(joined), values, color=colour, marker=marker, linestyle=dashes, linewidth=1.4, markersize=4
    )
    spreads = [math.nan if point.spread is None else point.spread * line.scale for point in joined.values()]
    if not all(map(math.isnan, spreads)):
        low, high = (
            [value + way * spread for value, spread in zip(values, spreads, strict=True)] for way in (-1, 1)
        )
        axes.fill_between(list(joined), low, high, color=colour, alpha=0.18, linewidth=0)
    for step, point in points.items():
        ends = point.interval or (point.value - (point.spread or 0), point.value + (point.spread or 0))
        whisker = {"marker": "_", "markersize": 4} if point.interval else {"alpha": 0.25}
        axes.plot([step, step], [end * line.scale for end in ends], color=colour, linewidth=0.8, **whisker)
        if step not in joined:
            axes.plot(step, point.value * line.scale, color=colour, marker=marker, markerfacecolor="white")


def _frame(axes: Axes, line: Line, steps: Sequence[float]) -> None:
    if line.base in line.groups[0]:
        axes.axhline(line.scores[line.base].value * line.scale, color=INK, linewidth=1.2, linestyle=":")
    # Chance is drawn where it falls among the curves, and does not flatten them.
    axes.set_ylim(axes.get_ylim())
    for value in (line.chance, *line.baselines.values()):
        if value is not None:
            axes.axhline(value * line.scale, color=INK, linewidth=0.8, linestyle=DASHED)
    if min(steps) > 0 and max(steps) >= 100 * min(steps) and median(steps) <= max(steps) / 5:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(step.is_integer() for step in steps)))
    axes.grid(color=FAINT, linewidth=0.6)
    axes.tick_params(length=0, labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
