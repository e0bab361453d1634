"""What the charts share: a model's look, the title and the footnote."""

import colorsys
import math
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vlbench.analysis.comparison import Line
from vlbench.analysis.entries import Entry
from vlbench.analysis.scores import INCOMPLETE, Score
from vlbench.analysis.series import Series
from vlbench.report.tables import legends, wording
from vlbench.report.tables.boards import Board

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
GREYS = ("#8A8F98", "#B4B9C1")
_MARKERS = "osD^vP<X>ph"
INK, FAINT = "#1F2530", "#DDE1E7"
Dashes = Literal["-", "--", "-.", ":"]
_DASHES: tuple[Dashes, ...] = ("-", "--", "-.")
DASHED = (0, (3, 2))
HOLLOW = "Hollow markers are not comparable with the rest."
CHOSEN = "Stars: the step that was chosen for each run."
_LEGEND_COLUMN = 2.6
STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "pdf.fonttype": 42,
    "axes.edgecolor": FAINT,
    "xtick.color": INK,
    "ytick.color": INK,
}


@dataclass(frozen=True)
class Look:
    """A model's or a series', in every chart. Colour is never the only cue."""

    name: str
    colour: str
    marker: str
    dashes: Dashes
    is_checkpoint: bool = False


def looks_of(
    models: Sequence[str], blind: Collection[str], series: Sequence[Series], names: Mapping[str, str]
) -> dict[str, Look]:
    """No two runs share a colour. The checkpoints of one run share a hue, which darkens with the steps."""
    looks: dict[str, Look] = {}
    runs = [one for one in series if len(one.steps) > 1]
    taken = {model for run in runs for members in run.steps.values() for model in members}
    runs += [Series(model, {0: [model]}) for model in models if model not in taken and model not in blind]
    for index, run in enumerate(runs):
        colour, marker, dashes = nth_style(index)
        for step, members in enumerate(run.steps.values(), 1):
            strength = 0.35 + 0.65 * step / len(run.steps)
            red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
            shade = to_hex((red, green, blue))
            looks |= {m: Look(names.get(m, m), shade, marker, dashes, len(run.steps) > 1) for m in members}
    for index, model in enumerate(sorted(blind)):
        looks[model] = Look(names.get(model, model), GREYS[index % len(GREYS)], "x+1"[index % 3], ":")
    return looks


def nth_style(index: int) -> tuple[str, str, Dashes]:
    """A colour, a marker and dashes. Past the palette, hues go round by the golden angle."""
    turn = index // len(_COLOURS)
    colour = to_hex(colorsys.hls_to_rgb(index * 0.618 % 1, 0.55, 0.6)) if turn else _COLOURS[index]
    return colour, _MARKERS[index % len(_MARKERS)], _DASHES[turn % 3]


def titled(heading: str, width: float, height: float, note: Sequence[str]) -> Figure:
    figure = Figure((width, height))
    title = label(heading, round(width * 9))
    figure.text(0.12 / width, 1 - 0.12 / height, title, va="top", fontsize=11, fontweight="bold")
    figure.text(0.12 / width, 0.08 / height, "\n".join(note), va="bottom", fontsize=7.5, color="#5B6470")
    return figure


def footnote(board: Board, first: str, chance_shape: str, width: float) -> list[str]:
    """Lines that say what the page says of these figures."""
    lines = board.lines
    remarks = ((board.name_of(line), wording.rows_remark(line)) for line in lines)
    rows = "; ".join(f"{name} {remark}" for name, remark in remarks if remark)
    parts = [
        first,
        f"Dashed {chance_shape}: {', '.join(board.baselines)}." if board.baselines else "",
        f"Scored: {rows}." if rows else "",
        "" if all(line.higher_is_better for line in lines) else legends.LOWER,
        *(f"{mark.sign}\u00a0{mark.name}." for mark in board.marks),
        *legends.apart(lines),
        *legends.warnings_of(board),
    ]
    return wrapped(parts, width)


def wrapped(sentences: Sequence[str], width: float) -> list[str]:
    return textwrap.wrap(wording.one_line(" ".join(filter(None, sentences))), round(width * 16))


def subject_of(line: Line, name: str) -> str:
    """Return `name`, unless the line is a mean that lacks datasets. A mean of one dataset is that dataset's figure."""
    datasets = line.main.basis.datasets
    if INCOMPLETE not in line.main.marks:
        return name
    return min(datasets) if len(datasets) == 1 else f"{name}{INCOMPLETE.sign} ({len(datasets)} datasets)"


def unit_of(line: Line, entries: Sequence[Entry]) -> str:
    """Return what a line measures, for its axis."""
    datasets = line.main.basis.datasets
    if datasets:
        labels = {entry.result.headline.label for entry in entries if entry.dataset in datasets}
    else:
        figures = (entry.figures.get(line.name) for entry in entries if entry.dataset == line.subject)
        labels = {figure.label for figure in figures if figure}
    unit = labels.pop() if len(labels) == 1 else "score"
    unit = f"{unit} (%)" if line.percent else unit
    return unit if line.higher_is_better else f"{unit} ↓"


def within_scale(line: Line, limits: tuple[float, float]) -> tuple[float, float]:
    """Return an axis's limits, cut to 0 and 100 for a figure that cannot pass them."""
    if line.percent and all(0 <= score.value <= 1 for score in line.scores.values()):
        return max(0, limits[0]), min(100, limits[1])
    return limits


def ends(line: Line, score: Score) -> list[float]:
    """Return the ends of a score's whisker: its interval, or one deviation over its seeds to each side."""
    deviation = score.deviation or 0
    return [end * line.scale for end in score.interval or (score.value - deviation, score.value + deviation)]


def whisker_notes(scores: Sequence[Score], over_seeds: str) -> list[str]:
    """Say what the whiskers of these scores are. `over_seeds` is what shows a deviation in this chart."""
    has_means = any(score.deviation is not None for score in scores)
    notes = [f"{over_seeds} of a mean over seeds: one standard deviation."] if has_means else []
    if any(score.interval for score in scores):
        notes.append(
            f"Whiskers{' of a single model' if has_means else ''}: 95% intervals, resampled by image."
        )
    return notes


def star(axes: Axes, x: float, y: float, colour: str) -> None:
    look = {"markersize": 11, "markeredgecolor": INK, "markeredgewidth": 0.6}
    axes.plot(x, y, color=colour, marker="*", clip_on=False, zorder=5, **look)  # type: ignore[arg-type]


def plain_frame(axes: Axes) -> None:
    axes.grid(color=FAINT, linewidth=0.6)
    axes.tick_params(length=0, labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def legend_height(count: int, width: float, note: Sequence[str]) -> float:
    """Return the inches that a legend of `count` names takes, with the footnote below it."""
    return 0.2 + 0.14 * len(note) + 0.2 * math.ceil(count / int(width // _LEGEND_COLUMN))


def add_legend(figure: Figure, handles: Sequence[tuple[str, Line2D]], note: Sequence[str]) -> None:
    width, height = figure.get_size_inches()
    # A label that starts with an underscore would be left out of the legend, so the names go in afterwards.
    legend = figure.legend(
        [handle for _, handle in handles],
        ["series"] * len(handles),
        loc="lower center",
        bbox_to_anchor=(0.5, (0.1 + 0.14 * len(note)) / height),
        ncols=int(width // _LEGEND_COLUMN),
        frameon=False,
        fontsize=8,
    )
    for text, (name, _) in zip(legend.get_texts(), handles, strict=True):
        text.set_text(label(name))


def label(text: str, longest: int = 36) -> str:
    """Shortened in the middle, since the names in a sweep often differ only at their ends."""
    text = wording.one_line(text)
    return text if len(text) <= longest else f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}"
