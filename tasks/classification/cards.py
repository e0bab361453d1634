"""The sample image: a photo with its true class and the model's top five."""

from PIL.Image import Image

from vlbench.drawing import Line, Panel, card, format_scores
from vlbench.interfaces.task import Record
from vlbench.tasks.classification.dataset import Prompts
from vlbench.tasks.classification.metrics import shown_name


def classification_card(record: Record, prompts: Prompts, panels: list[Panel]) -> Image:
    label, rank = record["label_index"], record["rank"]
    shown = [(place, entry["index"], entry["score"]) for place, entry in enumerate(record["top5"], 1)]
    if rank > len(shown):
        shown.append((rank, label, record["label_score"]))
    lines = []
    for (place, index, _), value in zip(shown, format_scores([score for *_, score in shown]), strict=True):
        name, true = shown_name(prompts.classes, index), index == label
        marked = range(len(name.split())) if true else ()
        lines.append(Line(f"{place}, true" if true else str(place), name, value, marked, chosen=place == 1))
    true_name, count = shown_name(prompts.classes, label), len(prompts.classes)
    if rank == 1:
        verdict = f"Correct: the true class, {true_name}, is first of {count:,}"
    else:
        verdict = f"Incorrect: the true class, {true_name}, has rank {rank:,} of {count:,}"
    if shown[0][2] == shown[1][2] == record["label_score"]:
        verdict += " (a tie, which the lowest index wins)"
    return card(panels, lines, verdict, rank == 1)


def strongest_other(record: Record) -> int:
    """The index of the best class that is not the true one."""
    return next(int(entry["index"]) for entry in record["top5"] if entry["index"] != record["label_index"])
