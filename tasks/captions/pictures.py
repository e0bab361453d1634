"""The sample images of itc and itm."""

from collections.abc import Sequence

from PIL.Image import Image

from vlbench.data.images import open_image
from vlbench.drawing import Line, Panel, card, format_scores
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.task import Json
from vlbench.tasks.captions.contests import contests
from vlbench.tasks.captions.rows import CaptionRow
from vlbench.words import differing_words


def itc_card(row: CaptionRow, scores: Sequence[Sequence[float]], blind: bool) -> Image:
    if len(row.images) == 2:
        return _two_image_card(row, scores, blind)
    *true, false = row.captions
    pairs = contests(scores)
    right, beaten = all(a > b for a, b in pairs), any(a < b for a, b in pairs)
    values = format_scores(scores[0])
    lines = [
        Line("true", caption, value, differing_words(caption, false), chosen=right)
        for caption, value in zip(true, values, strict=False)
    ]
    foreign = set.intersection(*(differing_words(false, caption) for caption in true))
    lines.append(Line("false", false, values[-1], foreign, chosen=beaten))
    if right:
        reason = "the true caption scores higher" if len(true) == 1 else "both true captions score higher"
    elif beaten:
        reason = "the false caption " + ("scores higher" if len(true) == 1 else "scores above a true one")
    else:
        reason = "a tie between identical captions" if false in true else "a tie"
    return card([_panel(row.images[0], blind)], lines, _verdict(right, reason), right)


def _two_image_card(row: CaptionRow, scores: Sequence[Sequence[float]], blind: bool) -> Image:
    values = format_scores([*scores[0], *scores[1]])
    lines = [
        Line(
            f"{name}, {'true' if c == i else 'false'}",
            row.captions[c],
            values[2 * i + c],
            differing_words(row.captions[c], row.captions[1 - c]),
            chosen=scores[i][c] > scores[i][1 - c],
        )
        for i, name in enumerate("AB")
        for c in (i, 1 - i)
    ]
    won = [true > false for true, false in contests(scores)]
    text = "each image prefers its caption" if all(won[:2]) else "an image does not prefer its caption"
    image = "each caption prefers its image" if all(won[2:]) else "a caption does not prefer its image"
    panels = [_panel(ref, blind, name) for ref, name in zip(row.images, "AB", strict=True)]
    return card(panels, lines, _verdict(all(won), f"{text}; {image}"), all(won))


def itm_card(row: CaptionRow, record: Json, threshold: float, blind: bool) -> Image:
    ref = next(image for image in row.images if image.path == record["img_path"])
    text, right = record["text"], record["result"] == "correct"
    other = row.captions[0] if text == row.captions[-1] else row.captions[-1]
    label = "true" if record["label"] else "false"
    line = Line(
        label, text, f"p = {format_scores([record['score'], threshold])[0]}", differing_words(text, other)
    )
    decision = f"accepted (p > {threshold})" if record["score"] > threshold else f"rejected (p ≤ {threshold})"
    return card([_panel(ref, blind)], [line], _verdict(right, f"a {label} caption, {decision}"), right)


def _verdict(right: bool, reason: str) -> str:
    return f"{'Correct' if right else 'Incorrect'}: {reason}"


def _panel(ref: ImageRef, blind: bool, title: str = "") -> Panel:
    """A blind model runs without the photos, so they may be absent."""
    try:
        return Panel(open_image(ref), title)
    except ImageError:
        if not blind:
            raise
        return Panel(None, title)
