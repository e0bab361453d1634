"""What the charts share: a model's look, the title and the footnote."""

import colorsys
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from vlbench.analysis.series import Series
from vlbench.report import legends, wording
from vlbench.report.boards import Board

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
_MARKERS = "osD^vP<X>*h"
INK, FAINT = "#1F2530", "#DDE1E7"
Dashes = Literal["-", "--", "-.", ":"]
_DASHES: tuple[Dashes, ...] = ("-", "--", "-.")
DASHED = (0, (3, 2))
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


def titled(board: Board, width: float, height: float, note: Sequence[str]) -> Figure:
    figure = Figure((width, height))
    title = label(board.heading, round(width * 9))
    figure.text(0.12 / width, 1 - 0.12 / height, title, va="top", fontsize=11, fontweight="bold")
    figure.text(0.12 / width, 0.08 / height, "\n".join(note), va="bottom", fontsize=7.5, color="#5B6470")
    return figure


def footnote(board: Board, first: str, chance_shape: str, width: float) -> list[str]:
    """Lines that say what the page says of these figures."""
    lines = board.lines
    short = [f"{board.name_of(line)} {wording.shortfall(line)}" for line in lines if wording.shortfall(line)]
    parts = [
        first,
        f"Dashed {chance_shape}: {', '.join(board.baselines)}." * bool(board.baselines),
        f"Scored: {'; '.join(short)}." * bool(short),
        legends.LOWER * any(not line.higher_is_better for line in lines),
        *(f"{mark.sign}\u00a0{mark.name}." for mark in board.marks),
        *legends.apart(lines),
        *legends.warnings_of(board),
    ]
    return textwrap.wrap(wording.one_line(" ".join(filter(None, parts))), round(width * 16))


def label(text: str, longest: int = 36) -> str:
    """Shortened in the middle, since the names in a sweep often differ only at their ends."""
    text = wording.one_line(text)
    return text if len(text) <= longest else f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}"
