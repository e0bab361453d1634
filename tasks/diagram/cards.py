"""A sample's card: the generated diagram beside its reference, with the judge's reasons below them."""

from PIL.Image import Image

from vlbench.drawing import Line, Panel, card
from vlbench.interfaces.task import Outcome, Record
from vlbench.tasks.diagram.dataset import Diagram
from vlbench.tasks.diagram.images import open_diagram
from vlbench.tasks.diagram.metrics import DIMENSIONS

_CARD_SIDE = 1280


def draw_card(record: Record, item: Diagram) -> Image:
    generated, reference = (open_diagram(ref, _CARD_SIDE) for ref in item.images)
    lines = [Line(name, record["reasons"][name], format_score(record, name)) for name in DIMENSIONS]
    return card(
        [Panel(generated, f"generated: {item.id}"), Panel(reference, "reference")],
        [Line("caption", item.caption), *lines],
        f"overall {format_score(record, 'overall')}",
        record["result"] == "correct",
    )


def format_score(outcome: Outcome, name: str) -> str:
    """Return a dimension's value, or the overall value, as text for a reader."""
    if "verdicts" not in outcome:
        return f"{outcome[name]:.3f}"
    verdict = "flipped" if name in outcome["flipped"] else outcome["verdicts"][name].replace("_", " ")
    return f"{outcome[name]} ({verdict}{' wins' if verdict in ('generated', 'reference') else ''})"
