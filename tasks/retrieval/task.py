"""retrieval: each caption looks for its image among all images, and each image for one of its captions."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Self

from PIL.Image import Image

from vlbench.drawing import Panel
from vlbench.engine.core import Engine
from vlbench.engine.matching import reads_images, score_formula
from vlbench.engine.served import is_served_scorer, served_cost
from vlbench.errors import ImageError, MismatchError, UserError, checked_flag
from vlbench.interfaces.about import About, Metric
from vlbench.interfaces.declarations import offered_by, stated_by
from vlbench.interfaces.model import DualEncoder, PairScorer
from vlbench.interfaces.task import Context, Cost, Outcome, Record, Summary, Task
from vlbench.tasks.common.panels import photo_panel
from vlbench.tasks.retrieval import cards, embeddings, metrics
from vlbench.tasks.retrieval.dataset import DEFAULT_TOP_K, CaptionedImage, RetrievalDataset
from vlbench.tasks.retrieval.ranks import Gallery
from vlbench.tasks.retrieval.reranking import Shortlists

_COSINE = "cosine of the image and text embeddings"
_MEANINGS = {
    "image_retrieval": "The share of captions whose own image is among their top {}.",
    "text_retrieval": "The share of images with one of their own captions among their top {}.",
}


class Retrieval(Task[CaptionedImage]):
    """The options are for pair scorers. A dual encoder always ranks by its cosine.

    Args:
        top_k: How many of the cosine's best candidates a matching head ranks; by default the dataset's
            number. 0 ranks by the cosine alone, and `all` scores every pair.
        add_cosine: Rank those by the head's score plus the cosine, as BLIP's authors do.
    """

    version = 1
    name = "retrieval"
    data_kind = RetrievalDataset.kind
    needs = (PairScorer, DualEncoder)
    sample_keys = ("img_path", "direction", "text", "rank", "found", "result")
    about = About(
        title="Retrieval",
        question="Does a caption find its image among all images, and an image one of its captions?",
        figures={
            "total_acc": "The mean of the two directions' recall at 1.",
            **{f"{name}_recall@{k}": text.format(k) for name, text in _MEANINGS.items() for k in metrics.KS},
        },
        good="found first",
        bad="not first",
        metrics={
            f"{prefix}_median_rank": Metric(f"{direction}, median rank", None)
            for direction, prefix in metrics.PREFIXES.items()
        },
        terms={"top_k": "candidates ranked by the matching head"},
        fields={"direction": "direction", "text": "caption", "rank": "rank of the right answer"},
        content=("direction",),
        breakdowns={"direction": ()},
    )

    def __init__(self, top_k: int | str | None = None, add_cosine: bool = False) -> None:
        if top_k not in (None, "all") and (type(top_k) is not int or top_k < 0):
            raise UserError(
                f"task.top_k is {top_k!r}. Give a number such as 128, 0 for the cosine alone, or all."
            )
        add_cosine = checked_flag("task.add_cosine", add_cosine)
        if add_cosine and top_k == "all":
            raise UserError("task.top_k=all takes no cosine. Give a number, or leave out task.add_cosine.")
        self.top_k, self.add_cosine = top_k, add_cosine
        self._shortlists: Shortlists | None = None

    def check(self, context: Context[CaptionedImage]) -> None:
        if self._stages(context.engine)[0] is None and self.top_k != "all":
            raise MismatchError(
                f"The task retrieval needs a DualEncoder's cosine, and {context.engine.name} only scores pairs. "
                "For a small gallery, task.top_k=all scores every pair."
            )

    def cost(self, items: Sequence[CaptionedImage], context: Context[CaptionedImage]) -> Cost:
        cosine, head = self._stages(context.engine)
        if head is None or not reads_images(head.model):
            return Cost()
        if is_served_scorer(head.model):
            texts = [caption for item in items for caption in item.captions]
            return served_cost(head, [(item.images[0], texts) for item in items])
        images, captions, k = len(items), sum(len(item.captions) for item in items), self._k(context)
        if cosine is None:
            return Cost(
                f"{context.engine.name} scores every pair: {images:,} images × {captions:,} captions are "
                f"{images * captions:,} pairs, less any in the cache."
            )
        return Cost(
            f"{context.engine.name}'s matching head ranks the top {k:,} of {images + captions:,} queries: "
            f"up to {min(images * captions, k * (images + captions)):,} pairs. task.top_k lowers that."
        )

    def for_items(self, items: Sequence[CaptionedImage], context: Context[CaptionedImage]) -> Self:
        cosine, head = self._stages(context.engine)
        bound = copy.copy(self)
        bound._shortlists = None if head is None else Shortlists(items, cosine, self._k(context))
        return bound

    def fingerprint(self) -> str:
        return "" if self._shortlists is None else self._shortlists.fingerprint()

    def score(
        self, items: Sequence[CaptionedImage], context: Context[CaptionedImage]
    ) -> Iterator[tuple[int, Outcome | ImageError]]:
        cosine, head = self._stages(context.engine)
        if head is None:
            return embeddings.embed(cosine or context.engine, items)
        assert self._shortlists is not None, "for_items comes before score"
        return self._shortlists.score(head, items)

    def summarise(
        self, items: Sequence[CaptionedImage], outcomes: Sequence[Outcome], context: Context[CaptionedImage]
    ) -> Summary:
        gallery, (cosine, head) = Gallery(items), self._stages(context.engine)
        formula, protocol = _COSINE, {}
        if self._shortlists is None or head is None:
            images, captions, truncated = embeddings.gather(outcomes)
            standings = embeddings.by_cosine(gallery, images, captions)
        else:
            standings = self._shortlists.standings(items, outcomes, self.add_cosine)
            truncated, formula = self._shortlists.truncated(outcomes), score_formula(head.model)
            protocol["top_k"] = "all" if cosine is None else self._k(context)
            if cosine is not None:
                formula += f"{' plus the cosine' * self.add_cosine}, over the cosine's top {self._k(context)}"
        made = metrics.summarise(gallery, standings, formula, protocol, truncated)
        known = stated_by(context.engine.model, "notes", list)
        of_stages = [
            note
            for stage in (cosine, head)
            if stage
            for note in stated_by(stage.model, "notes", list)
            if note not in known
        ]
        return replace(
            made, notes=[*_gallery_notes(len(items), context), *made.notes, *dict.fromkeys(of_stages)]
        )

    def choose_samples(
        self, records: Sequence[Record], count: int, seed: int
    ) -> tuple[list[Record], list[Record]]:
        """The two directions take turns. Captions outnumber images, and would crowd them out."""
        chosen = [
            Task.choose_samples(self, [r for r in records if r["direction"] == direction], count, seed + turn)
            for turn, direction in enumerate(metrics.PREFIXES)
        ]
        right, wrong = (
            [record for record in chain(*zip_longest(*groups)) if record][:count]
            for groups in zip(*chosen, strict=True)
        )
        return right, wrong

    def draw(self, record: Record, item: CaptionedImage, context: Context[CaptionedImage]) -> Image:
        own, model = item.images[0], context.engine.model
        if record["direction"] == metrics.TO_IMAGE:
            return cards.text_query_card(
                record, lambda path, title: photo_panel(replace(own, path=path), model, title)
            )
        panels: list[Panel] = [photo_panel(own, model, "query")]
        rival = next((each["text"] for each in record["found"] if not each["own"]), None)
        if context.explain and reads_images(model) and rival is not None:
            from vlbench.explaining.panels import explained_panels

            panels = explained_panels(context.engine, own, record["text"], rival)
        return cards.image_query_card(record, panels)

    def _stages(self, engine: Engine) -> tuple[Engine | None, Engine | None]:
        """The engines of the cosine and of the matching head, as far as the model has them and they are used."""
        model = engine.model
        if not (isinstance(model, PairScorer) and model.can(PairScorer)):
            return engine, None
        stages = offered_by(model, "retrieval_stages", tuple)
        cosine = engine.part(stages[0]) if stages else engine if model.can(DualEncoder) else None
        head = engine.part(stages[1]) if stages else engine
        return None if self.top_k == "all" else cosine, None if self.top_k == 0 else head

    def _k(self, context: Context[CaptionedImage]) -> int:
        return self.top_k if isinstance(self.top_k, int) else getattr(context.dataset, "top_k", DEFAULT_TOP_K)


def _gallery_notes(images: int, context: Context[CaptionedImage]) -> list[str]:
    listed = len(context.dataset.items())
    if images >= listed:
        return []
    return [
        f"The gallery has {images:,} of the dataset's {listed:,} images. A rank depends on the whole gallery, so "
        "this is another, easier benchmark: do not compare it with figures on the whole dataset."
    ]
