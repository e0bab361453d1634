"""From outcomes to records, which are made at each access so that none is held in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from vlbench.interfaces.detector import FULL_SYNTHETIC, LABELS, REAL, TAMPERED
from vlbench.interfaces.task import Json, Outcome, Record
from vlbench.tasks.pixar.dataset import OwnPhoto, Photo
from vlbench.tasks.pixar.pixels import Overlap

_MASK_FLAGS = ("no_predicted_mask", "object_mask_as_truth", "resized_true_mask", "empty_true_mask")
_PART_LEFT_OUT = ("no_predicted_mask", "no_predicted_objects", "no_description")
_OF_THE_RELEASE = ("no_mapping_entry", "no_metadata", "object_mask_as_truth")


@dataclass(frozen=True)
class Parts:
    """What the detector gave for at least one image. Where it left such a part out, the part is empty."""

    masks: bool
    objects: bool
    descriptions: bool
    scores: bool = False

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Parts":
        given = {key for outcome in outcomes for key, value in outcome.items() if value is not None}
        return cls(
            "mask_preview" in given, "predicted_objects" in given, "description" in given, "score" in given
        )

    def moot_flags(self) -> set[str]:
        return {
            *(() if self.masks else _MASK_FLAGS),
            *(() if self.objects else ["no_predicted_objects", "unknown_object"]),
            *(() if self.descriptions else ["no_description"]),
            *(() if self.objects or self.descriptions else ["no_metadata"]),
        }


@dataclass(frozen=True)
class Records(Sequence[Json]):
    items: Sequence[Photo]
    outcomes: Sequence[Outcome]
    parts: Parts
    similarities: dict[str, float] = field(default_factory=dict)
    """By id."""
    binary_labels: bool = False
    """The detector's 1 means tampered."""

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Json]:
        return map(self._record, self.items, self.outcomes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return self._record(self.items[index], self.outcomes[index])

    def _record(self, item: Photo, outcome: Outcome) -> Record:
        predicted, moot = outcome["predicted"], self.parts.moot_flags()
        if self.binary_labels and predicted == FULL_SYNTHETIC:
            predicted = TAMPERED
        flags = list(outcome["flags"])
        if predicted is None:
            flags = ["no_prediction", *(flag for flag in flags if flag not in _PART_LEFT_OUT)]
        if item.label == TAMPERED and item.generator is None:
            flags.append("no_mapping_entry")
        if self.parts.scores and "score" not in outcome:
            flags.append("no_score")
        moot.update(_OF_THE_RELEASE if isinstance(item, OwnPhoto) else ())
        record = {
            "id": item.id,
            "img_path": item.path,
            "result": "correct" if predicted == item.label else "incorrect",
            "label": LABELS[item.label],
            "predicted_label": None if predicted is None else LABELS[predicted],
            "source": item.source,
            "generator": item.generator,
            "operation": item.operation,
            "iou": None,
            "description": outcome.get("description"),
            "flags": [flag for flag in flags if flag not in moot],
        }
        if "score" in outcome:
            record |= _score_fields(outcome["score"], item.label != REAL)
        if item.label != TAMPERED:
            return record
        record |= {
            "detected": predicted == TAMPERED,
            "true_objects": outcome["true_objects"],
            "predicted_objects": outcome.get("predicted_objects", []) if self.parts.objects else None,
            "object_rank": outcome.get("object_rank"),
            "true_description": outcome["true_description"],
            "similarity": self.similarities.get(item.id),
        }
        if self.parts.masks and "overlap" in outcome:
            record |= _mask_fields(Overlap(*outcome["overlap"]), predicted == TAMPERED)
            record["pixel_auc"] = outcome.get("pixel_auc")
        return record | {"mask_preview": outcome.get("mask_preview")}


def _score_fields(score: float, forged: bool) -> Json:
    """F1 is the sum of `found` over the sum of `claims`."""
    flagged = score > 0.5
    return {"score": score, "forged": forged, "found": 2 * (forged and flagged), "claims": forged + flagged}


def _mask_fields(overlap: Overlap, detected: bool) -> Json:
    """Every ratio that a figure needs has its two terms here."""
    end_to_end = overlap if detected else overlap.unanswered()
    return {
        "iou": overlap.iou,
        "pixel_f1": overlap.f1,
        "intersection": overlap.hit,
        "union": overlap.union,
        "true_pixels": overlap.true,
        "predicted_pixels": overlap.predicted,
        "pixels": overlap.total,
        "mean_area": (overlap.true + overlap.predicted) / 2,
        "end_to_end_iou": end_to_end.iou,
    }


def overlap_in(record: Record) -> Overlap | None:
    if record["iou"] is None:
        return None
    return Overlap(
        record["intersection"], record["true_pixels"], record["predicted_pixels"], record["pixels"]
    )
