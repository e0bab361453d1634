"""The sample images: a query, what was found for it, and the rank of the right answer."""

from collections.abc import Callable

from PIL.Image import Image

from vlbench.drawing import Line, Panel, card, format_scores
from vlbench.interfaces.task import Record

_IMAGES_SHOWN = 4


def text_query_card(record: Record, panel_of: Callable[[str, str], Panel]) -> Image:
    """The best images side by side. The right one takes the last place if it is not among them."""
    shown = _shown(record, "img_path", _IMAGES_SHOWN, make_room=True)
    panels = [panel_of(path, f"{label}: {value}" if value else label) for label, path, value, _ in shown]
    return card(panels, [Line("query", record["text"])], _verdict(record, "its image"), record["rank"] == 1)


def image_query_card(record: Record, panels: list[Panel]) -> Image:
    lines = [
        Line(label, text, value, range(len(text.split())) if own else (), chosen=place == 0)
        for place, (label, text, value, own) in enumerate(_shown(record, "text", len(record["found"])))
    ]
    return card(panels, lines, _verdict(record, "its best caption"), record["rank"] == 1)


def _shown(record: Record, key: str, count: int, make_room: bool = False) -> list[tuple[str, str, str, bool]]:
    """The label, content and score of each candidate to show, and whether it is a right answer."""
    rows = [
        (place, each[key], each["score"], each["own"])
        for place, each in enumerate(record["found"][:count], 1)
    ]
    if not any(own for *_, own in rows):
        rows = [*rows[: count - make_room], (record["rank"], record[key], record["score"], True)]
    values = iter(format_scores([score for _, _, score, _ in rows if score is not None]))
    return [
        (f"{place:,}, true" if own else f"{place:,}", content, "" if score is None else next(values), own)
        for place, content, score, own in rows
    ]


def _verdict(record: Record, answer: str) -> str:
    rank, tied = record["rank"], record["tied"]
    if rank == 1:
        return f"Correct: {answer} has rank 1"
    if tied:
        return f"Incorrect: {answer} ties for ranks {rank - tied:,} to {rank:,}"
    return f"Incorrect: {answer} has rank {rank:,}" + (
        ", outside the top k" if record["score"] is None else ""
    )
