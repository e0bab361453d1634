"""How the report speaks of judging diagrams."""

from vlbench.interfaces.about import About
from vlbench.tasks.diagram.rules import FIELDS

ABOUT = About(
    title="Diagram judging",
    question="How good is a system's diagram of a method, in the eyes of a judge that also sees a person's?",
    good="rated high",
    bad="rated low",
    model="judge",
    contestant="system",
    figures={
        "total_acc": "The rating over all four dimensions, of 100. In compare mode, 50 is level with the reference.",
        "faithfulness": "Are the method's parts all there, and connected as the text says?",
        "readability": "Can the diagram be understood without the text?",
        "conciseness": "Is it free of clutter and needless parts?",
        "aesthetics": "Are its colours, balance and lettering polished?",
    },
    metrics={},
    terms={"judge_fingerprint": "judge", "served_by": "judge's version", "prompts_sha256": "prompts"},
    fields={"caption": "caption", **{name: name for name in FIELDS}, "reasons": "reasons"},
    content=("brief", "caption", "reference_path"),
    photos=("reference_path",),
    draws_more=False,
)
