"""Bar charts with intervals, and VL-CheckList's radar chart, as PNG and PDF files."""

import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.projections.polar import PolarAxes
from matplotlib.textpath import text_to_path

from vlbench.report.boards import Board
from vlbench.report.comparison import APART, INCOMPLETE, Line
from vlbench.report.wording import one_line, points

# Okabe and Ito's palette without its yellow, which is faint on white, and four of Paul Tol's colours.
_COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#56B4E9",
    "#CC79A7",
    "#999933",
    "#AA4499",
    "#882255",
    "#332288",
)
_GREYS = ("#8A8F98", "#B4B9C1")
_MARKERS = "osD^vP<X>*h"
_INK, _FAINT = "#1F2530", "#DDE1E7"
_MOST_PANELS = 16
_LONGEST_NAME = 36
_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "text.color": _INK,
    "pdf.fonttype": 42,
    "axes.edgecolor": _FAINT,
    "xtick.color": _INK,
    "ytick.color": _INK,
}


@dataclass(frozen=True)
class Look:
    """A model's, in every chart. Colour is never the only cue."""

    colour: str
    marker: str
    dashes: str


@dataclass(frozen=True)
class Chart:
    kind: str
    address: str
    """Of both files, without the suffix."""
    width: int
    height: int


def looks_of(models: Sequence[str], blind: set[str]) -> dict[str, Look]:
    looks = {}
    for index, model in enumerate(model for model in models if model not in blind):
        turn, colour = divmod(index, len(_COLOURS))
        looks[model] = Look(_COLOURS[colour], _MARKERS[index % len(_MARKERS)], ("-", "--", "-.")[turn % 3])
    for index, model in enumerate(sorted(blind)):
        looks[model] = Look(_GREYS[index % len(_GREYS)], "x+1"[index % 3], ":")
    return looks


def draw_charts(board: Board, looks: Mapping[str, Look], stem: Path) -> list[Chart]:
    """Write the board's charts to files whose names begin with `stem`."""
    drawers = {}
    if board.kind == "aspects" and len(board.lines) >= 3:
        drawers["radar"] = _radar
    if len(board.lines) <= _MOST_PANELS:
        drawers["bars"] = _bars
    charts = []
    # The user's own matplotlibrc, which may turn LaTeX on, is set aside.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        for kind, draw in drawers.items():
            figure = draw(board, looks)
            name = f"{stem.name}-{kind}"
            figure.savefig(stem.with_name(f"{name}.png"), dpi=160)
            figure.savefig(stem.with_name(f"{name}.pdf"), metadata={"CreationDate": None})
            width, height = (round(side * 100) for side in figure.get_size_inches())
            charts.append(Chart(kind, f"{stem.parent.name}/{name}", width, height))
    return charts


def _bars(board: Board, looks: Mapping[str, Look]) -> Figure:
    """A panel for each line. Laid out by hand, in inches, as matplotlib takes seconds over 13 panels."""
    rows = math.ceil(len(board.lines) / 5)
    columns = math.ceil(len(board.lines) / rows)
    names = [_label(model) for model in board.models]
    font = FontProperties(size=8)
    left = 0.25 + max(text_to_path.get_text_width_height_descent(name, font, False)[0] for name in names) / 72
    column, row = max(2.4, 5.2 / columns), 0.68 + 0.25 * len(names)
    width = left + columns * column
    note = _footnote(board, "Whiskers: 95% intervals, resampled by image.", "line", width)
    height = 0.55 + rows * row + 0.14 * len(note)
    figure = _figure(board, width, height, note)
    for index, line in enumerate(board.lines):
        down, across = divmod(index, columns)
        x, y = left + across * column, height - 0.06 - (down + 1) * row
        axes = figure.add_axes((x / width, y / height, (column - 0.65) / width, (row - 0.68) / height))
        _panel(axes, line, board.models, looks)
        axes.set_title(_label(board.name_of(line), 28), loc="left", y=1, fontsize=9, fontweight="bold")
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
        axes.plot(ends, [place] * len(ends), color=_INK, linewidth=1, marker="|", markersize=5, zorder=4)
        axes.annotate(
            points(line, score.value) + "".join(mark.sign for mark in line.marks(model)),
            (max([score.value * line.scale, *ends]), place),
            (4, 0),
            textcoords="offset points",
            va="center",
            fontsize=8,
            bbox={"color": "white", "pad": 0.5},
            zorder=5,
        )
    if line.chance is not None:
        axes.axvline(line.chance * line.scale, color=_INK, linewidth=0.8, linestyle=(0, (3, 2)), zorder=3)
    if line.scale == 100:
        axes.set_xlim(0, 100)
        axes.set_xticks([0, 25, 50, 75, 100])
    axes.set_ylim(len(models) - 0.4, -0.6)
    axes.grid(axis="x", color=_FAINT, linewidth=0.6)
    axes.tick_params(length=0, labelsize=8)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _radar(board: Board, looks: Mapping[str, Look]) -> Figure:
    width, side = 7.4, 4.7
    hollow = " Hollow markers are not comparable with the rest." * (APART in board.marks)
    note = _footnote(board, f"Accuracy in percent.{hollow}", "ring", width)
    below = 0.95 + 0.2 * math.ceil(len(board.models) / 3) + 0.14 * len(note)
    height = below + side + 1
    figure = _figure(board, width, height, note)
    axes = figure.add_axes(
        (0.5 - side / width / 2, below / height, side / width, side / height), projection="polar"
    )
    assert isinstance(axes, PolarAxes)
    axes.set_theta_zero_location("N")
    axes.set_theta_direction(-1)
    angles = [2 * math.pi * index / len(board.lines) for index in range(len(board.lines))]
    values = [100 * score.value for line in board.lines for score in line.scores.values()]
    floor = min(40, 10 * math.floor(min(values) / 10 - 0.5))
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
    if (chance := board.lines[0].chance) is not None:
        circle = [math.radians(degree) for degree in range(0, 361, 3)]
        axes.plot(circle, [100 * chance] * len(circle), color=_INK, linewidth=0.8, linestyle=(0, (3, 2)))
    axes.set_xticks(angles, [_spoke(line) for line in board.lines])
    axes.set_ylim(floor, 100)
    axes.set_yticks(range(100, max(floor, -1), -10 if floor > 10 else -20))
    axes.set_rlabel_position(180 / len(angles))
    axes.tick_params(axis="x", pad=20)
    axes.tick_params(axis="y", labelsize=7, labelcolor=_GREYS[0])
    axes.grid(color=_FAINT, linewidth=0.7)
    # A label that starts with an underscore would be left out of the legend, so the names go in afterwards.
    blanks = ["model"] * len(handles)
    legend = axes.legend(
        handles, blanks, loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False
    )
    for text, model in zip(legend.get_texts(), board.models, strict=True):
        marks = {mark for line in board.lines if model in line.scores for mark in line.marks(model)}
        text.set_text(_label(model, 28) + "".join(mark.sign for mark in board.marks if mark in marks))
    return figure


def _spoke(line: Line) -> str:
    return line.label.replace(" ", "\n", 1) + INCOMPLETE.sign * (INCOMPLETE in line.main.marks)


def _figure(board: Board, width: float, height: float, note: Sequence[str]) -> Figure:
    figure = Figure((width, height))
    title = _label(board.heading, round(width * 9))
    figure.text(0.12 / width, 1 - 0.12 / height, title, va="top", fontsize=11, fontweight="bold")
    figure.text(0.12 / width, 0.08 / height, "\n".join(note), va="bottom", fontsize=7.5, color="#5B6470")
    return figure


def _footnote(board: Board, first: str, chance_shape: str, width: float) -> list[str]:
    parts = [first]
    if any(line.chance is not None for line in board.lines):
        parts.append(f"Dashed {chance_shape}: chance.")
    parts += [f"{mark.sign}\u00a0{mark.name}." for mark in board.marks]
    return textwrap.wrap(" ".join(parts), round(width * 16))


def _label(text: str, longest: int = _LONGEST_NAME) -> str:
    """Shortened in the middle, since the names in a sweep often differ only at their ends."""
    text = one_line(text)
    return text if len(text) <= longest else f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}"
