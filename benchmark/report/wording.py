"""Figures and findings in words, the same on the page, in the charts and in the exported tables."""

import re

from vlbench.report.comparison import Line, Score

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def one_line(text: str) -> str:
    """A name or a caption with no line break, control character or half a surrogate pair."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def points(line: Line, value: float) -> str:
    return f"{value * line.scale:.1f}" if line.scale == 100 else f"{value:.4g}"


def span(line: Line, interval: tuple[float, float] | None, between: str = "–") -> str:
    return "" if interval is None else between.join(points(line, end) for end in interval)


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def extent(score: Score) -> str:
    """How much data a score is over."""
    scored, listed = score.coverage
    text = f"{scored:,} of {listed:,} rows" if scored < listed else f"{scored:,} row{'s' * (scored != 1)}"
    return f"{text} in {len(score.basis.datasets)} datasets" if len(score.basis.datasets) > 1 else text


def verdict(line: Line) -> str:
    """Who leads, and whether the lead is real."""
    best, *rest = line.groups[0]
    if not rest:
        alone = len(line.scores) == 1
        return f"Only {best} was run." if alone else "No ranking: these results are not comparable."
    second = rest[0]
    gap = line.scores[best].value - line.scores[second].value
    lead = f"{points(line, gap)}{' points' * (line.scale == 100)}"
    test = line.tests.get((best, second))
    if test is None:
        return f"{best} is {lead} above {second}. Without records, that cannot be tested."
    interval = test.difference.interval
    p = "adjusted " * (len(line.tests) > 1) + p_value(test.adjusted_p)
    evidence = f"95% interval {span(line, interval, ' to ')}; {p}" if interval else p
    if test.is_real:
        return f"{best} beats {second} by {lead} ({evidence})."
    if interval and interval[0] <= 0:
        return f"Too close to call between {best} and {second}: {lead} apart ({evidence})."
    return f"{best} is {lead} above {second}, but the paired test cannot rule out luck ({p})."


def blind_warning(line: Line) -> str:
    """Empty unless a blind model solves the line."""
    model = line.solved_by
    if model is None:
        return ""
    score = line.scores[model]
    whole = f", and {points(line, score.whole.value)} on its {extent(score.whole)}" if score.whole else ""
    return f"{model} scores {points(line, score.value)} without seeing an image{whole}."


def details(line: Line, model: str) -> str:
    """All that is known of one score."""
    score = line.scores[model]
    parts = [f"{model}: {points(line, score.value)} on {extent(score)}"]
    if score.interval:
        parts.append(f"95% interval {span(line, score.interval, ' to ')}")
    if score.whole:
        parts.append(f"{points(line, score.whole.value)} on its own {extent(score.whole)}")
    parts += [mark.name for mark in line.marks(model)]
    return "; ".join(parts) + (f": {why}" if (why := line.why_apart(model)) else "")
