"""The aspects of a suite, or of a dataset's categories, as a radar chart."""

import math
from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.projections.polar import PolarAxes

from vlbench.analysis.comparison import Line
from vlbench.analysis.scores import APART, INCOMPLETE
from vlbench.report.charts.style import DASHED, FAINT, GREYS, HOLLOW, INK, Look, footnote, label, titled
from vlbench.report.tables.boards import Board


def radar(board: Board, looks: Mapping[str, Look]) -> Figure:
    width, side = 7.4, 4.7
    words = [
        "In percent.",
        board.note if board.kind == "categories" else "",
        HOLLOW if APART in board.marks else "",
    ]
    note = footnote(board, " ".join(filter(None, words)), "ring", width)
    below = 0.95 + 0.2 * math.ceil(len(board.models) / 3) + 0.14 * len(note)
    height = below + side + 1
    figure = titled(board.heading, width, height, note)
    axes = figure.add_axes(
        (0.5 - side / width / 2, below / height, side / width, side / height), projection="polar"
    )
    assert isinstance(axes, PolarAxes)
    axes.set_theta_zero_location("N")
    axes.set_theta_direction(-1)
    angles = [2 * math.pi * index / len(board.lines) for index in range(len(board.lines))]
    values = [100 * score.value for line in board.lines for score in line.scores.values()]
    chances = [math.nan if line.chance is None else 100 * line.chance for line in board.lines]
    lowest = min(*values, *(chance for chance in chances if not math.isnan(chance)))
    floor = min(40, 10 * math.floor(lowest / 10 - 0.5))
    handles = []
    for model in board.models:
        look = looks[model]
        own = [100 * line.scores[model].value if model in line.scores else math.nan for line in board.lines]
        handles += axes.plot(
            [*angles, angles[0]],
            [*own, own[0]],
            color=look.colour,
            linestyle=look.dashes,
            linewidth=1.5,
            marker=look.marker,
            markersize=5,
        )
        for angle, value, line in zip(angles, own, board.lines, strict=True):
            if model in line.scores and model not in line.groups[0]:
                axes.plot(angle, value, color=look.colour, marker=look.marker, markerfacecolor="white")
    if len(set(chances)) > 1:
        axes.plot(
            [*angles, angles[0]],
            [*chances, chances[0]],
            color=INK,
            linewidth=0.8,
            linestyle=DASHED,
            marker=".",
        )
    else:
        circle = [math.radians(degree) for degree in range(0, 361, 3)]
        axes.plot(circle, [chances[0]] * len(circle), color=INK, linewidth=0.8, linestyle=DASHED)
    axes.set_xticks(angles, [_spoke(line) for line in board.lines])
    axes.set_ylim(floor, 100)
    axes.set_yticks(range(100, max(floor, -1), -10 if floor > 10 else -20))
    axes.set_rlabel_position(180 / len(angles))
    axes.tick_params(axis="x", pad=20)
    axes.tick_params(axis="y", labelsize=7, labelcolor=GREYS[0])
    axes.grid(color=FAINT, linewidth=0.7)
    # A label that starts with an underscore would be left out of the legend, so the names go in afterwards.
    blanks = ["model"] * len(handles)
    legend = axes.legend(
        handles, blanks, loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False
    )
    for text, model in zip(legend.get_texts(), board.models, strict=True):
        marks = {mark for line in board.lines if model in line.scores for mark in line.marks(model)}
        text.set_text(
            label(looks[model].name, 28) + "".join(mark.sign for mark in board.marks if mark in marks)
        )
    return figure


def _spoke(line: Line) -> str:
    name = label(line.label, 28)
    name = name.replace("/", "/\n", 1) if "/" in name else name.replace(" ", "\n", 1)
    return name + (INCOMPLETE.sign if INCOMPLETE in line.main.marks else "")
