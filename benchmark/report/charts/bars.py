"""Bars with their intervals."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from vlbench.analysis.comparison import Line
from vlbench.ordering import natural
from vlbench.report.charts.style import DASHED, FAINT, GREYS, INK, Look, footnote, label, subject_of, titled
from vlbench.report.tables import legends
from vlbench.report.tables.boards import Board
from vlbench.report.tables.wording import points

_CONTROLS = {"shuffled": ("o", "circles"), "blank": ("s", "squares")}
"""The marker of each kind of control, and its name."""


def bars(board: Board, looks: Mapping[str, Look]) -> Figure:
    """A panel for each line. Laid out by hand, in inches, as matplotlib takes seconds over 13 panels."""
    rows = math.ceil(len(board.lines) / 5)
    columns = math.ceil(len(board.lines) / rows)
    in_training = any(looks[model].is_checkpoint for model in board.models)
    models = sorted(board.models, key=natural) if in_training else board.models
    names = [label(looks[model].name) for model in models]
    names += [f"{label(model, 26)} (published)" for model in board.references]
    font = FontProperties(size=8)
    left = 0.25 + max(text_to_path.get_text_width_height_descent(name, font, False)[0] for name in names) / 72
    column, row = max(2.4, 5.2 / columns), 0.68 + 0.25 * len(names)
    width = left + columns * column
    kinds = [kind for kind in _CONTROLS if any(line.under(kind).scores for line in board.lines)]
    shapes = [f"White {_CONTROLS[kind][1]}: the same model with {kind} photos." for kind in kinds]
    first = " ".join(["Whiskers: 95% intervals, resampled by image.", *shapes, *legends.sources(board.lines)])
    note = footnote(board, first, "line", width)
    height = 0.55 + rows * row + 0.14 * len(note)
    figure = titled(board.heading, width, height, note)
    for index, line in enumerate(board.lines):
        down, across = divmod(index, columns)
        x, y = left + across * column, height - 0.06 - (down + 1) * row
        axes = figure.add_axes((x / width, y / height, (column - 0.65) / width, (row - 0.68) / height))
        _panel(axes, line, models, looks)
        for place, values in enumerate(board.references.values(), len(models)):
            if (value := values[index]) is not None:
                axes.plot(value * line.scale, place, color=GREYS[0], marker="D", markersize=5, zorder=4)
                _annotate(axes, points(line, value), value * line.scale, place)
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.set_title(
            label(subject_of(line, board.name_of(line)), 28), loc="left", y=1, fontsize=9, fontweight="bold"
        )
        axes.set_yticks(*(([], []) if across else (range(len(names)), names)))
    return figure


def _panel(axes: Axes, line: Line, models: Sequence[str], looks: Mapping[str, Look]) -> None:
    for place, model in enumerate(models):
        if model not in line.scores:
            continue
        score, colour = line.scores[model], looks[model].colour
        fill = colour if model in line.groups[0] else "white"
        axes.barh(place, score.value * line.scale, 0.68, color=fill, edgecolor=colour, zorder=2)
        ends = [end * line.scale for end in score.interval or ()]
        axes.plot(ends, [place] * len(ends), color=INK, linewidth=1, marker="|", markersize=5, zorder=4)
        for kind, (marker, _) in _CONTROLS.items():
            if control := line.under(kind).scores.get(model):
                ends.append(control.value * line.scale)
                axes.plot(
                    ends[-1], place, color=INK, marker=marker, markersize=5, markerfacecolor="white", zorder=6
                )
        _annotate(
            axes, points(line, score.value) + line.signs(model), max([score.value * line.scale, *ends]), place
        )
    for value in (line.chance, *line.baselines.values()):
        if value is not None:
            axes.axvline(value * line.scale, color=INK, linewidth=0.8, linestyle=DASHED, zorder=3)
    if line.percent and all(0 <= score.value <= 1 for score in line.scores.values()):
        axes.set_xlim(0, 100)
        axes.set_xticks([0, 25, 50, 75, 100])
    axes.grid(axis="x", color=FAINT, linewidth=0.6)
    axes.tick_params(length=0, labelsize=8)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _annotate(axes: Axes, text: str, x: float, place: int) -> None:
    box = {"color": "white", "pad": 0.5}
    axes.annotate(
        text, (x, place), (5, 0), textcoords="offset points", va="center", fontsize=8, bbox=box, zorder=5
    )
