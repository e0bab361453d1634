"""One column against another, with the steps of a run joined."""

from collections.abc import Collection, Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vlbench.analysis.columns import Column
from vlbench.analysis.scores import Score
from vlbench.analysis.series import Series
from vlbench.report.charts.style import (
    CHOSEN,
    HOLLOW,
    INK,
    add_legend,
    ends,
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
    wrapped,
)


def scatter(
    x: Column,
    y: Column,
    series: Sequence[tuple[str, Series]],
    names: Mapping[str, str],
    chosen: Collection[str],
) -> Figure:
    """Draw each series, which comes with the label that it runs along. The `chosen` models get a star."""
    points = {one.name: _points(x, y, one) for _, one in series}
    shown = [(axis, one) for axis, one in series if points[one.name]]
    pairs = [pair for own in points.values() for pair in own.values()]
    starred = [model for model in chosen if model in x.line.scores and model in y.line.scores]
    words = whisker_notes([score for pair in pairs for score in pair], "Whiskers")
    if axes_joined := dict.fromkeys(axis for axis, one in shown if len(points[one.name]) > 1):
        words.append(f"Lines follow the {' or '.join(axes_joined)}, whose first and last values are written.")
    if starred:
        words.append(CHOSEN)
    if not all(_is_comparable(x, y, pair) for pair in pairs):
        words.append(HOLLOW)
    if lacking := [names.get(name, name) for name, own in points.items() if not own]:
        words.append(f"Left out, for want of one of the two figures: {', '.join(lacking)}.")
    handles = {}
    for index, (_, one) in enumerate(shown):
        colour, marker, dashes = nth_style(index)
        joined = dashes if len(points[one.name]) > 1 else ""
        handles[one.name] = Line2D([], [], color=colour, marker=marker, linestyle=joined, markersize=5)
    width, side = 6.0, 3.8
    note = wrapped(words, width)
    below = legend_height(len(handles), width, note) + 0.55
    height = below + side + 0.5
    figure = titled(f"{_name(y, names)} against {_name(x, names)}", width, height, note)
    axes = figure.add_axes((0.75 / width, below / height, (width - 1) / width, side / height))
    for _, one in shown:
        _path(axes, x, y, points[one.name], handles[one.name])
        for model in filter(starred.__contains__, one.models):
            across, up = (column.line.scores[model].value * column.line.scale for column in (x, y))
            star(axes, across, up, str(handles[one.name].get_color()))
    axes.set_xlim(within_scale(x.line, axes.get_xlim()))
    axes.set_ylim(within_scale(y.line, axes.get_ylim()))
    axes.set_xlabel(label(f"{_name(x, names)}: {unit_of(x.line, x.entries)}", 64), fontsize=9)
    axes.set_ylabel(label(f"{_name(y, names)}: {unit_of(y.line, y.entries)}", 64), fontsize=9)
    plain_frame(axes)
    add_legend(figure, [(names.get(name, name), handle) for name, handle in handles.items()], note)
    return figure


def _points(x: Column, y: Column, series: Series) -> dict[float, tuple[Score, Score]]:
    """Return the two scores at each step. Both are over the same seeds."""
    both = series.only(x.line.scores.keys() & y.line.scores.keys())
    across, up = both.scores(x.line), both.scores(y.line)
    return {step: (across[step], up[step]) for step in both.steps}


def _is_comparable(x: Column, y: Column, pair: tuple[Score, Score]) -> bool:
    return (pair[0].basis, pair[1].basis) == (x.line.main.basis, y.line.main.basis)


def _path(
    axes: Axes, x: Column, y: Column, points: Mapping[float, tuple[Score, Score]], look: Line2D
) -> None:
    colour, marker = look.get_color(), look.get_marker()
    places = {
        step: (one.value * x.line.scale, other.value * y.line.scale) for step, (one, other) in points.items()
    }
    joined = [step for step, pair in points.items() if _is_comparable(x, y, pair)]
    across, up = ([places[step][side] for step in joined] for side in (0, 1))
    axes.plot(across, up, color=colour, linestyle=look.get_linestyle(), linewidth=1.4)
    for step, (one, other) in points.items():
        right, high = places[step]
        axes.plot(ends(x.line, one), [high] * 2, color=colour, linewidth=0.7, alpha=0.35)
        axes.plot([right] * 2, ends(y.line, other), color=colour, linewidth=0.7, alpha=0.35)
        fill = colour if step in joined else "white"
        axes.plot(
            right,
            high,
            color=colour,
            marker=marker,
            markersize=5,
            markerfacecolor=fill,
            clip_on=False,
            zorder=3,
        )
    for step in (joined[0], joined[-1]) if len(joined) > 1 else ():
        axes.annotate(
            f"{step:.10g}", places[step], (5, 5), textcoords="offset points", fontsize=7, color=INK, zorder=6
        )


def _name(column: Column, names: Mapping[str, str]) -> str:
    return names.get(column.key) or subject_of(column.line, column.title)
