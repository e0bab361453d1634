"""The task: every image is classified, and every tampered one is localised, whatever class it was given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, cast

import numpy as np
from PIL.Image import Image

from vlbench.errors import ImageError, UserError, unknown_name
from vlbench.interfaces.detector import TAMPERED, Detector, Edit
from vlbench.interfaces.model import DualEncoder
from vlbench.interfaces.task import Context, Figure, Json, Summary, Task
from vlbench.tasks.pixar import descriptions, notes, paper, pixels
from vlbench.tasks.pixar.dataset import Photo, PixarDataset
from vlbench.tasks.pixar.metadata import read_metadata
from vlbench.tasks.pixar.metrics import metrics_of
from vlbench.tasks.pixar.outcomes import MaskOptions, outcome_of
from vlbench.tasks.pixar.pictures import picture_of
from vlbench.tasks.pixar.records import Parts, Records
from vlbench.tasks.pixar.zero_shot import ZeroShot
from vlbench.weights import first_line

_FIGURES = {
    "total_acc": Figure(cluster="source"),
    "giou": Figure("gIoU", "iou", cluster="source"),
    "ciou": Figure("cIoU", "intersection", "union", cluster="source"),
    "end_to_end_giou": Figure("gIoU end to end", "end_to_end_iou", cluster="source"),
}
_FORMULA = "the detector's class; a pixel is positive above probability 0.5, and an object from 0.5"
_TRIMMED = (
    "Masks are resized to a long side of 1024, where the paper's rule trims the edge of the true mask. "
    "task.mask_resolution=native scores them at the image's own size."
)


class Pixar(Task[Photo]):
    name = "pixar"
    data_kind = "pixar"
    needs = (Detector, DualEncoder)
    sample_keys = (
        "img_path", "label", "predicted_label", "iou", "generator", "operation", "description", "result",
    )  # fmt: skip

    def __init__(
        self,
        mask_resolution: str,
        zero_one_masks: bool,
        text_model: str | None,
        paper_table: Mapping[str, Any],
        class_prompts: Mapping[str, str],
        object_prompt: str,
    ) -> None:
        if str(mask_resolution) not in pixels.RULES:
            raise unknown_name("task.mask_resolution", str(mask_resolution), pixels.RULES)
        if not isinstance(zero_one_masks, bool):
            raise UserError(f"task.zero_one_masks is {zero_one_masks!r}. Give true or false.")
        self.masks = MaskOptions(mask_resolution, zero_one_masks)
        self.text_model = text_model
        self.groups = paper.groups_of(paper_table or {})
        self.zero_shot = ZeroShot(class_prompts or {}, object_prompt)

    def check(self, context: Context[Photo]) -> None:
        _unmatched(context)

    def score(
        self, items: Sequence[Photo], context: Context[Photo]
    ) -> Iterator[tuple[int, Json | ImageError]]:
        for item in items:  # A broken file should stop the run now, and not hours into it.
            read_metadata(item.metadata)
        if context.engine.model.can(Detector):
            yield from self._detect(items, context)
            return
        for index, answer in self.zero_shot.answers(items, context.engine):
            if isinstance(answer, ImageError):
                yield index, answer
            else:
                yield index, outcome_of(items[index], *answer, self.masks)

    def summarise(self, items: Sequence[Photo], outcomes: Sequence[Json], context: Context[Photo]) -> Summary:
        records, remarks = self._with_similarities(Records(items, outcomes, Parts.of(outcomes)), context)
        metrics = metrics_of(records, _roc_auc(outcomes) if records.parts.masks else None)
        generators = metrics["per_model_metrics"]
        metrics |= {
            "paper_table": paper.paper_table(self.groups, generators),
            "semantic_similarity": fmean(records.similarities.values()) if records.similarities else None,
            "mask_resolution": self.masks.rule,
        }
        irregular = notes.flagged(records) | {"unmatched_predictions": _unmatched(context)}
        counts = {reason: len(names) for reason, names in irregular.items()}
        if isinstance(context.dataset, PixarDataset):
            irregular |= context.dataset.left_out
        if counts["resized_mask"] and self.masks.rule == "paper":
            remarks.append(_TRIMMED)
        return Summary(
            records=records,
            figures=_FIGURES | paper.paper_figures(self.groups, generators),
            metrics=metrics,
            formula=_FORMULA if context.engine.model.can(Detector) else self.zero_shot.formula,
            counts=counts,
            protocol={
                "mask_resolution": self.masks.rule,
                "true_mask": pixels.RULES[self.masks.rule],
                "paper_table": self.groups,
            },
            files={
                "metrics.json": metrics,
                "generated_texts.json": descriptions.generated_texts(records),
                "irregular.json": {reason: names for reason, names in irregular.items() if names},
            },
            tables=paper.printed_tables(metrics),
            notes=[*notes.notes_on(irregular), *remarks, *paper.paper_notes(self.groups, generators)],
        )

    def draw(self, record: Json, item: Photo, context: Context[Photo]) -> Image:
        return picture_of(record, item, self.masks.rule)

    def _detect(
        self, items: Sequence[Photo], context: Context[Photo]
    ) -> Iterator[tuple[int, Json | ImageError]]:
        def run(images: list[Any], indices: Sequence[int]) -> list[Json | ImageError]:
            model = cast(Detector, context.engine.model)
            labels = _one_each(model.classify(list(images)), images, "classify")
            tampered = {
                i: image for i, image in zip(indices, images, strict=True) if items[i].label == TAMPERED
            }
            edits = (
                _one_each(model.localise(list(tampered.values())), tampered, "localise") if tampered else []
            )
            if not all(isinstance(edit, Edit) for edit in edits):
                raise UserError("The detector's localise must return a vlbench.Edit for each image.")
            edit_of = dict(zip(tampered, edits, strict=True))
            return [
                outcome_of(items[index], label, edit_of.get(index), self.masks)
                for index, label in zip(indices, labels, strict=True)
            ]

        return context.engine.map_images([item.images[0] for item in items], run, "classify")

    def _with_similarities(self, records: Records, context: Context[Photo]) -> tuple[Records, list[str]]:
        if not (records.parts.descriptions and self.text_model):
            return records, []
        if not any(record.get("true_description") for record in records):
            return records, ["semantic_similarity is null, since the metadata has no descriptions."]
        try:
            found = descriptions.similarities(records, str(self.text_model), context.engine.runtime)
        except (UserError, RuntimeError) as error:  # Torch's want of memory is a RuntimeError.
            return records, [
                f"semantic_similarity is null: {first_line(error)} task.text_model takes a folder, or null. "
                "The descriptions are kept in generated_texts.json, which the authors' compute_css.py reads."
            ]
        return replace(records, similarities=found), []


def _unmatched(context: Context[Photo]) -> list[str]:
    model = context.engine.model
    return (
        model.unmatched([item.path for item in context.dataset.items()])
        if isinstance(model, Detector)
        else []
    )


def _one_each(answers: Any, images: Any, method: str) -> list[Any]:
    if isinstance(answers, str) or not hasattr(answers, "__len__") or len(answers) != len(images):
        raise UserError(
            f"The detector's {method} was given {len(images)} images, and must return a list of as many answers."
        )
    return list(answers)


def _roc_auc(outcomes: Sequence[Json]) -> float | None:
    total = np.zeros((2, pixels.BINS), np.int64)
    for outcome in outcomes:
        if "histograms" in outcome:
            total += pixels.unpack(outcome["histograms"])
    return pixels.roc_auc(total)
