"""itc: a row is right when its true caption scores strictly above its false one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from PIL.Image import Image

from vlbench.engine.matching import reads_images, score_formula
from vlbench.errors import ImageError
from vlbench.interfaces.model import DualEncoder, PairScorer
from vlbench.interfaces.task import Context, Figure, Json, Summary, Task
from vlbench.tasks.captions import metrics, pictures
from vlbench.tasks.captions.contests import contests
from vlbench.tasks.captions.rows import CaptionDataset, CaptionRow
from vlbench.tasks.captions.scoring import Tally, score_rows

_WINOGROUND_FIGURES = {
    "total_acc": Figure("group score", chance=1 / 6),
    "text_score": Figure("text score", value="text_correct", chance=1 / 4),
    "image_score": Figure("image score", value="image_correct", chance=1 / 4),
}
_TWO_TRUE_CAPTIONS = "Each row has two true captions, and is right only if both score above the false one."


class Itc(Task[CaptionRow]):
    name = "itc"
    data_kind = CaptionDataset.kind
    needs = (PairScorer, DualEncoder)
    sample_keys = ("img_path", "pos_score", "pos_txt", "neg_score", "neg_txt", "result")

    def score(
        self, items: Sequence[CaptionRow], context: Context[CaptionRow]
    ) -> Iterator[tuple[int, Json | ImageError]]:
        return score_rows(items, context.engine)

    def summarise(
        self, items: Sequence[CaptionRow], outcomes: Sequence[Json], context: Context[CaptionRow]
    ) -> Summary:
        tally, records = Tally(), []
        for row, outcome in zip(items, outcomes, strict=True):
            tally.add(row, outcome)
            records.append(_record(row, outcome["scores"]))
        categories = metrics.by_category(records)
        values: Json = {"accuracy": metrics.accuracy(records)}
        notes: list[str] = []
        if len(items[0].images) == 2:
            figures = _WINOGROUND_FIGURES
            values["text_score"] = sum(record["text_correct"] for record in records) / len(records)
            values["image_score"] = sum(record["image_correct"] for record in records) / len(records)
            values["group_score"] = values["accuracy"]
        else:
            figures, notes = _one_image_figures(items, context)
        if categories:
            values["categories"] = categories
        return Summary(
            records=records,
            figures=figures,
            metrics=values,
            formula=score_formula(context.engine.model),
            counts=asdict(tally),
            tables=metrics.category_tables(categories, "rows"),
            notes=notes + tally.notes(),
        )

    def draw(self, record: Json, item: CaptionRow, context: Context[CaptionRow]) -> Image:
        scores = record.get("scores") or [[record["pos_score"], record["neg_score"]]]
        return pictures.itc_card(item, scores, blind=not reads_images(context.engine.model))


def _record(row: CaptionRow, scores: list[list[float]]) -> Json:
    won = [true > false for true, false in contests(scores)]
    first = scores[0]
    # Of two true captions the weaker decides, so it is the one that VL-CheckList's keys show.
    positive = 1 if len(first) == 3 and first[1] < first[0] else 0
    record: Json = {
        "id": row.id,
        "img_path": row.images[0].path,
        "pos_score": first[positive],
        "pos_txt": row.captions[positive],
        "neg_score": first[-1],
        "neg_txt": row.captions[-1],
        "result": "correct" if all(won) else "incorrect",
    }
    if row.category is not None:
        record["category"] = row.category
    if len(won) > 1:
        record |= {
            "images": [image.path for image in row.images],
            "captions": list(row.captions),
            "scores": scores,
        }
    if len(row.images) == 2:
        record |= {"text_correct": all(won[:2]), "image_correct": all(won[2:])}
    return record


def _one_image_figures(
    rows: Sequence[CaptionRow], context: Context[CaptionRow]
) -> tuple[dict[str, Figure], list[str]]:
    """The official headline, with the plain mean beside it where the two differ, and a note on that."""
    plain = Figure(chance=1 / len(rows[0].captions))
    sizes = Counter(row.category for row in rows if row.category is not None)
    dataset = context.dataset
    headline = dataset.headline_categories(sizes) if isinstance(dataset, CaptionDataset) else None
    if headline is None:
        return {"total_acc": plain}, [_TWO_TRUE_CAPTIONS] if len(rows[0].captions) == 3 else []
    if not headline:
        return {"total_acc": plain}, [
            "No category of these rows counts towards the official figure, so total_acc is the plain mean "
            "over rows. Do not compare it with published figures."
        ]
    official = Figure(
        "macro accuracy", by="category", weights=dict.fromkeys(headline, 1.0), chance=plain.chance
    )
    return {"total_acc": official, "accuracy": plain}, [
        f"total_acc is the official figure, the unweighted mean over {len(headline):,} of the {len(sizes):,} "
        "categories. metrics.accuracy is the plain mean over all rows."
    ]
