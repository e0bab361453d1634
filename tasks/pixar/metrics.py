"""The authors' metrics.json, under their names, in one pass over the records.

As in their code, a precision or a recall with nothing to divide by is 0.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from vlbench.interfaces.detector import LABELS, OBJECTS
from vlbench.interfaces.task import Json, Record
from vlbench.tasks.pixar.pixels import Overlap
from vlbench.tasks.pixar.records import overlap_in

_CLASS_NAMES = dict(zip(LABELS, ("Real", "Full Synthetic", "Tampered"), strict=True))


def metrics_of(records: Iterable[Record], pixel_roc_auc: float | None) -> Json:
    confusion: Counter[tuple[str, str | None]] = Counter()
    overall, end_to_end, objects = _Group(), _Group(), _Objects()
    generators: dict[str, _Group] = defaultdict(_Group)
    operations: dict[str, _Group] = defaultdict(_Group)
    crossed: dict[tuple[str, str], _Group] = defaultdict(_Group)
    for record in records:
        confusion[record["label"], record["predicted_label"]] += 1
        if record["label"] != "tampered":
            continue
        detected, overlap = record["detected"], overlap_in(record)
        overall.add(detected, overlap)
        end_to_end.add(detected, overlap.unanswered() if overlap and not detected else overlap)
        objects.add(record)
        if (generator := record["generator"]) is not None:
            operation = record["operation"]
            for group in (generators[generator], operations[operation], crossed[generator, operation]):
                group.add(detected, overlap)

    total = confusion.total()
    accuracy = _ratio(sum(confusion[label, label] for label in LABELS), total)
    masks = overall.localisation()
    ciou = masks["ciou"]
    return {
        "accuracy": 100 * accuracy,
        **masks,
        "pixel_roc_auc": pixel_roc_auc,
        **objects.figures(),
        "per_class_metrics": {name: _class_figures(confusion, label) for label, name in _CLASS_NAMES.items()},
        "total_samples": total,
        "combined_f1": None if ciou is None else _ratio(2 * ciou * accuracy, ciou + accuracy),
        "predicted_tampered_fraction": _ratio(sum(confusion[label, "tampered"] for label in LABELS), total),
        "n_gt_real": sum(count for (label, _), count in confusion.items() if label == "real"),
        "n_gt_tampered": overall.n,
        "end_to_end": end_to_end.localisation(),
        "per_model_metrics": {name: group.in_full() for name, group in sorted(generators.items())},
        "per_op_metrics": {name: group.in_full() for name, group in sorted(operations.items())},
        "per_model_per_op_metrics": {
            generator: {
                operation: crossed[generator, operation].figures() for operation in sorted(operations)
            }
            for generator in sorted(generators)
        },
    }


@dataclass
class _Group:
    """Running sums over tampered images. `masks` counts those whose mask was scored."""

    n: int = 0
    detected: int = 0
    masks: int = 0
    pixels: Overlap = field(default_factory=Overlap)
    iou: float = 0.0
    inverse_iou: float = 0.0

    def add(self, detected: bool, overlap: Overlap | None) -> None:
        self.n += 1
        self.detected += detected
        if overlap is not None:
            self.masks += 1
            self.pixels += overlap
            self.iou += overlap.iou
            self.inverse_iou += overlap.inverse().iou

    def localisation(self) -> Json:
        pixels = self.pixels
        return self._if_scored(
            giou=_ratio(self.iou, self.masks),
            ciou=_ratio(pixels.hit, pixels.union),
            pixel_precision=_ratio(pixels.hit, pixels.predicted),
            pixel_recall=_ratio(pixels.hit, pixels.true),
            pixel_f1=_ratio(2 * pixels.hit, pixels.true + pixels.predicted),
        )

    def figures(self) -> Json:
        return {"n": self.n, "recall": self.detected / self.n if self.n else None, **self.localisation()}

    def in_full(self) -> Json:
        """With the sums, whose pairs are [untampered, tampered]."""
        pixels, inverse = self.pixels, self.pixels.inverse()
        sums = self._if_scored(
            intersection_sum=[inverse.hit, pixels.hit],
            union_sum=[inverse.union, pixels.union],
            acc_iou_sum=[self.inverse_iou, self.iou],
            pix_TP=pixels.hit,
            pix_FP=pixels.predicted - pixels.hit,
            pix_FN=pixels.true - pixels.hit,
        )
        return {**self.figures(), "correct": self.detected, "acc_iou_count": self.masks, **sums}

    def _if_scored(self, **figures: object) -> Json:
        return figures if self.masks else dict.fromkeys(figures)


@dataclass
class _Objects:
    hit: Counter[str] = field(default_factory=Counter)
    named: Counter[str] = field(default_factory=Counter)
    """By the truth, and again by the detector."""
    ranks: Counter[int | None] = field(default_factory=Counter)
    """Of the best true object, in the images that have one. None where the detector gave no objects."""

    def add(self, record: Record) -> None:
        true, predicted = record["true_objects"], record["predicted_objects"]
        if predicted is not None:
            self.hit.update(set(true) & set(predicted))
            self.named.update([*true, *predicted])
            if true:
                self.ranks[record["object_rank"]] += 1

    def figures(self) -> Json:
        def top(k: int) -> float:
            return 100 * _ratio(sum(self.ranks[rank] for rank in range(1, k + 1)), self.ranks.total())

        figures = {
            "obj_micro_f1": _ratio(2 * self.hit.total(), self.named.total()),
            "obj_macro_f1": sum(_ratio(2 * self.hit[name], self.named[name]) for name in OBJECTS)
            / len(OBJECTS),
            "obj_top1": top(1),
            "obj_top5": top(5),
        }
        return figures if self.ranks else dict.fromkeys(figures)


def _class_figures(confusion: Counter[tuple[str, str | None]], label: str) -> Json:
    hit = confusion[label, label]
    true = sum(count for (truth, _), count in confusion.items() if truth == label)
    predicted = sum(confusion[truth, label] for truth in LABELS)
    return {
        "accuracy": _ratio(hit, true),
        "precision": _ratio(hit, predicted),
        "recall": _ratio(hit, true),
        "f1": _ratio(2 * hit, true + predicted),
    }


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
