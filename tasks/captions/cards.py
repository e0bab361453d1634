"""The sample images of the caption tasks."""

from collections.abc import Sequence
from itertools import chain

from PIL.Image import Image

from vlbench.analysis.words import differing_words
from vlbench.data.images import open_image
from vlbench.drawing import Line, Panel, card, format_scores
from vlbench.engine.core import Engine
from vlbench.engine.matching import reads_images
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef, StandIn
from vlbench.interfaces.task import Record
from vlbench.tasks.captions.contests import Matrix, Pair, Rule, score_of
from vlbench.tasks.captions.rows import CaptionRow
from vlbench.tasks.captions.scoring import has_identical_captions

_MOST_LINES = 12
_CHOICES: dict[Rule, tuple[str, str]] = {
    "text": ("each image prefers its caption", "an image does not prefer its caption"),
    "image": ("each caption prefers its image", "a caption does not prefer its image"),
}


def itc_card(
    row: CaptionRow, scores: Matrix, blind: bool, rule: Rule = "group", panels: Sequence[Panel] | None = None
) -> Image:
    """The photos, or `panels` in their place, over the choices that the model had to make."""
    shape = row.shape
    rule = shape.deciding(rule)
    if rule == "image" or not shape.contests["text"]:
        choices = [[(i, c) for i in range(shape.images)] for c in range(shape.captions)]
    else:
        choices = [[(i, c) for c in range(shape.captions)] for i in range(shape.images)]
    flat = format_scores(list(chain.from_iterable(scores)))
    values = {divmod(index, shape.captions): text for index, text in enumerate(flat)}
    room = max(2, _MOST_LINES // len(choices))
    lines = [line for pairs in choices for line in _choice_lines(row, pairs, scores, values, room)]
    panels = panels or [_panel(ref, blind, _letter(row, i)) for i, ref in enumerate(row.images)]
    right = all(shape.won(scores, rule))
    return card(panels, lines, _verdict(right, _reason(row, scores, rule)), right)


def itc_maps(row: CaptionRow, scores: Matrix, engine: Engine) -> list[Panel]:
    """Each photo, with a heat map of its weakest true caption against its strongest false one."""
    from vlbench.explaining.panels import explained_panels

    panels = []
    for i, ref in enumerate(row.images):
        title, contest = _letter(row, i), row.shape.closest(scores, i)
        if contest and row.shape.contests["text"]:
            true, false = (row.captions[c] for _, c in contest)
            panels += explained_panels(engine, ref, true, false, title=title)
        elif len(row.captions) == 1:
            panels += explained_panels(engine, ref, row.captions[0], names=("the caption", ""), title=title)
        else:
            panels.append(_panel(ref, not reads_images(engine.model), title))
    return panels


def _choice_lines(
    row: CaptionRow, pairs: list[Pair], scores: Matrix, values: dict[Pair, str], room: int
) -> list[Line]:
    """One image's captions, or one caption's images: the true ones, then the false ones from the highest."""
    true = [pair for pair in pairs if pair in row.shape.matches]
    false = sorted((pair for pair in pairs if pair not in true), key=lambda pair: -score_of(pair, scores))
    chosen: list[Pair] = []
    if true and false:
        weakest, strongest = min(score_of(pair, scores) for pair in true), score_of(false[0], scores)
        chosen = (
            true if weakest > strongest else [p for p in false if weakest < score_of(p, scores) == strongest]
        )
    shown = false if len(pairs) <= room + 1 else false[: max(1, room - len(true))]
    marks = {pair: _marked(row, pair[1], [c for _, c in false[:1]]) for pair in true}
    # Of several true captions, the false one was made from one. The others are reworded throughout.
    source = min(true, key=lambda pair: len(marks[pair]), default=None)
    lines = []
    for pair in true + shown:
        is_true = pair in true
        label = ", ".join(filter(None, (_letter(row, pair[0]), "true" if is_true else "false")))
        marked = (
            (marks[pair] if pair == source else ())
            if is_true
            else _marked(row, pair[1], [c for _, c in true])
        )
        lines.append(Line(label, row.captions[pair[1]], values[pair], marked, pair in chosen))
    if hidden := false[len(shown) :]:
        lines.append(Line("false", f"… and {len(hidden)} more", f"≤ {values[hidden[0]]}"))
    return lines


def _marked(row: CaptionRow, caption: int, rivals: Sequence[int]) -> set[int]:
    """The words in which a caption differs from its likest rival, or else from the row's other captions."""
    others = [c for c in rivals if c != caption] or [c for c in range(len(row.captions)) if c != caption]
    return min(
        (differing_words(row.captions[caption], row.captions[c]) for c in others), key=len, default=set()
    )


def _reason(row: CaptionRow, scores: Matrix, rule: Rule) -> str:
    shape = row.shape
    if shape.images > 1:
        tested = [each for each in _CHOICES if shape.contests[each] and rule in (each, "group")]
        reasons = "; ".join(_CHOICES[each][not all(shape.won(scores, each))] for each in tested)
        return f"{reasons} (a tie)" if shape.tied(scores, rule) else reasons
    true, false = len(shape.matches), shape.captions - len(shape.matches)
    if all(shape.won(scores)):
        who = {1: "the true caption scores", 2: "both true captions score"}.get(
            true, "all true captions score"
        )
        return f"{who} {'higher' if false == 1 else 'highest'}"
    if any(score_of(one, scores) < score_of(other, scores) for one, other in shape.contests["text"]):
        article = "the" if false == 1 else "a"
        return f"{article} false caption scores {'higher' if true == 1 else 'above a true one'}"
    return "a tie between identical captions" if has_identical_captions(row) else "a tie"


def itm_card(
    row: CaptionRow,
    image: int,
    record: Record,
    threshold: float,
    blind: bool,
    panels: Sequence[Panel] | None = None,
) -> Image:
    """One caption with the row's image of the index `image`."""
    text, right = record["text"], record["result"] == "correct"
    rivals = [
        caption
        for c, caption in enumerate(row.captions)
        if ((image, c) in row.shape.matches) != record["label"]
    ]
    label = "true" if record["label"] else "false"
    value = f"p = {format_scores([record['score'], threshold])[0]}"
    line = Line(label, text, value, differing_words(text, rivals[0]) if rivals else ())
    decision = f"accepted (p > {threshold})" if record["score"] > threshold else f"rejected (p ≤ {threshold})"
    panels = panels or [_panel(row.images[image], blind)]
    return card(panels, [line], _verdict(right, f"a {label} caption, {decision}"), right)


def text_only_card(record: Record) -> Image:
    """The three captions, and the cosine of each two."""
    first, second, false = record["pos_txt"], record["pos_txt2"], record["neg_txt"]
    cosines, right = record["cosines"], record["result"] == "correct"
    lines = [
        Line("true 1", first, highlight=differing_words(first, false)),
        Line("true 2", second),
        Line("false", false, highlight=differing_words(false, first)),
    ]
    names = ("true 1 and true 2", "true 1 and false", "true 2 and false")
    lines += (
        Line("cosine", name, text, chosen=cosine == max(cosines) and cosines.count(cosine) == 1)
        for name, text, cosine in zip(names, format_scores(cosines), cosines, strict=True)
    )
    if right:
        reason = "the two true captions are closest"
    else:
        reason = "a tie" if cosines[0] == max(cosines) else "the false caption is closer to a true one"
    return card([], lines, _verdict(right, reason), right)


def _letter(row: CaptionRow, image: int) -> str:
    """An image's name on the card. A row's only image needs none."""
    if len(row.images) == 1:
        return ""
    return chr(ord("A") + image) if len(row.images) <= 26 else str(image + 1)


def _verdict(right: bool, reason: str) -> str:
    return f"{'Correct' if right else 'Incorrect'}: {reason}"


def _panel(ref: ImageRef, blind: bool, title: str = "") -> Panel:
    """A blind model runs without the photos, so they may be absent."""
    if isinstance(ref, StandIn):
        title = f"{title} (a control's image)" if title else "a control's image"
    try:
        return Panel(open_image(ref), title)
    except ImageError:
        if not blind:
            raise
        return Panel(None, title)
