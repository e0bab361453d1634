"""Figures against a numeric label, such as the training step."""

import math
from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter
from statistics import median

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from vlbench.analysis.comparison import Line
from vlbench.analysis.series import Series
from vlbench.report.charts.style import (
    CHOSEN,
    DASHED,
    HOLLOW,
    INK,
    Look,
    add_legend,
    ends,
    footnote,
    label,
    legend_height,
    nth_style,
    plain_frame,
    star,
    subject_of,
    titled,
    unit_of,
    whisker_notes,
    within_scale,
)
from vlbench.report.tables.boards import Board


def has_curve(board: Board, series: Sequence[Series]) -> bool:
    models = set(board.models)
    return any(sum(not models.isdisjoint(members) for members in one.steps.values()) > 1 for one in series)


def curves(
    board: Board, looks: Mapping[str, Look], axis: str, series: Sequence[Series], chosen: Collection[str]
) -> Figure:
    """Draw a panel for each line, with a curve for each series. A star marks the `chosen` models, or else the best."""
    rows = math.ceil(len(board.lines) / 4)
    columns = math.ceil(len(board.lines) / rows)
    column, row = max(3.1, 6.4 / columns), 2.7 if rows > 1 else 3.3
    width = 0.15 + columns * column
    shown = [
        (one, nth_style(index))
        for index, one in enumerate(sorted(series, key=lambda one: len(one.steps) < 2))
        if not set(one.models).isdisjoint(board.models)
    ]
    handles = [
        (one.name, Line2D([], [], color=colour, marker=marker, linestyle=dashes, markersize=4))
        for one, (colour, marker, dashes) in shown
    ]
    if (base := board.lines[0].base) in board.models:
        handles.append(
            (f"{looks[base].name} (base)", Line2D([], [], color=INK, linewidth=1.2, linestyle=":"))
        )
    scores = [score for line in board.lines for one, _ in shown for score in one.scores(line).values()]
    chosen = {model for one, _ in shown for model in one.models if model in chosen}
    words = [*whisker_notes(scores, "Band"), CHOSEN if chosen else "Stars: each curve's best."]
    if any(len(line.groups) > 1 for line in board.lines):
        words.append(HOLLOW)
    note = footnote(board, " ".join(words), "line, where it is in range", width)
    height = 0.45 + rows * row + legend_height(len(handles), width, note)
    figure = titled(board.heading, width, height, note)
    for index, line in enumerate(board.lines):
        down, right = divmod(index, columns)
        x, y = 0.75 + right * column, height - 0.45 - (down + 1) * row + 0.55
        axes = figure.add_axes((x / width, y / height, (column - 0.8) / width, (row - 0.85) / height))
        for one, look in shown:
            _curve(axes, line, one, *look)
            for step, value in _starred(line, one, chosen):
                star(axes, step, value * line.scale, look[0])
        _frame(axes, line, [step for one, _ in shown for step in one.steps])
        title = subject_of(line, board.name_of(line))
        axes.set_title(label(title, 28), loc="left", y=1.02, fontsize=9, fontweight="bold")
        axes.set_xlabel(label(axis), fontsize=8)
        axes.set_ylabel(label(unit_of(line, board.entries), 30), fontsize=8)
    add_legend(figure, handles, note)
    return figure


def _curve(axes: Axes, line: Line, series: Series, colour: str, marker: str, dashes: str) -> None:
    scores = series.scores(line)
    joined = {step: score for step, score in scores.items() if score.basis == line.main.basis}
    values = [score.value * line.scale for score in joined.values()]
    axes.plot(
        list(joined),
        values,
        color=colour,
        marker=marker,
        linestyle=dashes,
        linewidth=1.4,
        markersize=4,
        clip_on=False,
    )
    band = [[math.nan] * 2 if score.deviation is None else ends(line, score) for score in joined.values()]
    if any(score.deviation is not None for score in joined.values()):
        low, high = zip(*band, strict=True)
        axes.fill_between(list(joined), low, high, color=colour, alpha=0.18, linewidth=0)
    for step, score in scores.items():
        whisker = {"marker": "_", "markersize": 4} if score.interval else {"alpha": 0.25}
        axes.plot([step, step], ends(line, score), color=colour, linewidth=0.8, **whisker)
        if step not in joined:
            axes.plot(step, score.value * line.scale, color=colour, marker=marker, markerfacecolor="white")


def _starred(line: Line, series: Series, chosen: Collection[str]) -> list[tuple[float, float]]:
    """Return the steps and values to mark. Seeds may have been chosen at different steps, so each has its own."""
    if chosen:
        steps = series.only(line.scores).only(chosen).steps
        return [(step, line.scores[model].value) for step, models in steps.items() for model in models]
    points = [
        (step, score.value) for step, score in series.scores(line).items() if score.basis == line.main.basis
    ]
    best = max if line.higher_is_better else min
    return [best(points, key=itemgetter(1))] if len(points) > 1 else []


def _frame(axes: Axes, line: Line, steps: Sequence[float]) -> None:
    if line.base in line.groups[0]:
        axes.axhline(line.scores[line.base].value * line.scale, color=INK, linewidth=1.2, linestyle=":")
    # Chance is drawn where it falls among the curves, and does not flatten them.
    axes.set_ylim(within_scale(line, axes.get_ylim()))
    for value in (line.chance, *line.baselines.values()):
        if value is not None:
            axes.axhline(value * line.scale, color=INK, linewidth=0.8, linestyle=DASHED)
    if min(steps) > 0 and max(steps) >= 100 * min(steps) and median(steps) <= max(steps) / 5:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(step.is_integer() for step in steps)))
    plain_frame(axes)
