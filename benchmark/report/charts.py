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
from matplotlib.projections.polar import PolarAxes

from vlbench.report.boards import Board
from vlbench.report.comparison import Line
from vlbench.report.wording import one_line, points

# Okabe and Ito's palette without its yellow, which is faint on white, and two of Paul Tol's colours.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#332288", "#882255")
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
            # The layout is settled, and working it out is most of the time.
            figure.set_layout_engine(None)
            figure.savefig(stem.with_name(f"{name}.pdf"), metadata={"CreationDate": None})
            width, height = (round(side * 100) for side in figure.get_size_inches())
            charts.append(Chart(kind, f"{stem.parent.name}/{name}", width, height))
    return charts


def _bars(board: Board, looks: Mapping[str, Look]) -> Figure:
    rows = math.ceil(len(board.lines) / 5)
    columns = math.ceil(len(board.lines) / rows)
    names = [_label(model) for model in board.models]
    width = 0.4 + 0.075 * max(map(len, names)) + max(5, 2.3 * columns)
    note = _footnote(board, "Whiskers: 95% intervals, resampled by image.", "line", width)
    height = 0.45 + 0.15 * len(note) + rows * (0.65 + 0.25 * len(names))
    figure = _figure(board, width, height, note)
    grid = figure.add_gridspec(rows, columns)
    for index, line in enumerate(board.lines):
        axes = figure.add_subplot(grid[index])
        _panel(axes, line, board.models, looks)
        axes.set_title(_label(board.name_of(line), 30), loc="left", fontsize=9, fontweight="bold")
        axes.set_yticks(*((range(len(names)), names) if index % columns == 0 else ([], [])))
    return figure


def _panel(axes: Axes, line: Line, models: Sequence[str], looks: Mapping[str, Look]) -> None:
    for place, model in enumerate(models):
        if model not in line.scores:
            continue
        score, colour = line.scores[model], looks[model].colour
        fill = colour if model in line.groups[0] else "white"
        axes.barh(place, score.value * line.scale, 0.68, color=fill, edgecolor=colour, zorder=2)
        if score.interval:
            ends = [end * line.scale for end in score.interval]
            axes.plot(ends, [place, place], color=_INK, linewidth=1, marker="|", markersize=5, zorder=4)
        text = points(line, score.value) + "".join(mark.sign for mark in line.marks(model))
        axes.text(1.02, place, text, va="center", fontsize=8, transform=axes.get_yaxis_transform())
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
    note = _footnote(board, "Accuracy in percent. Hollow markers are not comparable.", "ring", 7.4)
    legend_rows = math.ceil(len(board.models) / 3)
    figure = _figure(board, 7.4, 6.2 + 0.15 * len(note) + 0.2 * legend_rows, note)
    axes = figure.add_subplot(projection="polar")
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
    axes.tick_params(axis="x", pad=16)
    axes.tick_params(axis="y", labelsize=7, labelcolor=_GREYS[0])
    axes.grid(color=_FAINT, linewidth=0.7)
    # A label that starts with an underscore would be left out of the legend, so the names go in afterwards.
    blanks = ["model"] * len(handles)
    legend = axes.legend(
        handles, blanks, loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=3, frameon=False
    )
    for text, model in zip(legend.get_texts(), board.models, strict=True):
        text.set_text(_label(model, 28))
    return figure


def _spoke(line: Line) -> str:
    signs = {mark.sign for model in line.groups[0] for mark in line.marks(model)}
    return line.label.replace(" ", "\n", 1) + "".join(sorted(signs))


def _figure(board: Board, width: float, height: float, note: Sequence[str]) -> Figure:
    figure = Figure((width, height), layout="constrained")
    title = _label(f"{board.task}: {board.title}", round(width * 9))
    figure.suptitle(title, x=0.1 / width, ha="left", fontsize=11, fontweight="bold")
    figure.supxlabel("\n".join(note), x=0.1 / width, ha="left", fontsize=7.5, color="#5B6470")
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
