"""The figures that forensic papers report beside PIXAR's, and signs that labels or masks are misread."""

from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import fmean

from vlbench.analysis.statistics import auc
from vlbench.interfaces.task import Figure, Json, Record, Table

FIGURES = {
    "mean_pixel_f1": Figure("mean pixel F1", "pixel_f1", cluster="source"),
    "mean_pixel_auc": Figure("mean pixel AUC", "pixel_auc", cluster="source", chance=0.5),
    "image_auc": Figure("image AUC", "score", cluster="source", chance=0.5, percent=True, positive="forged"),
    "image_f1": Figure("image F1", "found", "claims", cluster="source", percent=True),
}
_POOLED = {"pixel_f1": "pooled pixel F1", "pixel_roc_auc": "pooled pixel AUC", "giou": "gIoU", "ciou": "cIoU"}


class Tally:
    """What those need of the records, from one pass over them."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.labels: Counter[str] = Counter()
        self._predicted: Counter[str | None] = Counter()
        self._f1s: list[float] = []
        self._aucs: list[float] = []
        self._scores: list[float] = []
        self._forged: list[bool] = []
        self._sums: Counter[str] = Counter()
        for record in records:
            self.labels[record["label"]] += 1
            self._predicted[record["predicted_label"]] += 1
            if "score" in record:
                self._scores.append(record["score"])
                self._forged.append(record["forged"])
                self._sums.update(found=record["found"], claims=record["claims"])
                self._sums["sure of real"] += record["predicted_label"] == "real" and record["score"] > 0.5
            if record["iou"] is not None:
                self._f1s.append(record["pixel_f1"])
                self._aucs += [] if record["pixel_auc"] is None else [record["pixel_auc"]]
                self._sums["mostly edited"] += 2 * record["true_pixels"] > record["pixels"]

    def metrics(self) -> Json:
        """An image-level figure over only the images that have a score would be another benchmark's."""
        whole = len(self._scores) == self.labels.total()
        has_f1 = whole and self._are_probabilities and self._sums["claims"]
        return {
            "mean_pixel_f1": fmean(self._f1s) if self._f1s else None,
            "mean_pixel_auc": fmean(self._aucs) if self._aucs else None,
            "image_auc": auc(self._scores, self._forged) if whole else None,
            "image_f1": self._sums["found"] / self._sums["claims"] if has_f1 else None,
        }

    def label_notes(self, binary_labels: bool) -> Iterator[str]:
        ones, synthetic = self._predicted["full_synthetic"], self.labels["full_synthetic"]
        if ones and not synthetic and not self._predicted["tampered"]:
            yield (
                f"The accuracy is probably wrong: the detector gives the label 1 to {ones:,} of the images and never "
                "2, but 1 means full_synthetic, of which this set has none. If its 1 means tampered, set "
                "task.binary_labels=true"
            )
        if binary_labels and synthetic:
            yield f"With task.binary_labels=true, all {synthetic:,} fully synthetic images count as wrongly classed."

    def notes(self, inverted: bool) -> Iterator[str]:
        if 2 * self._sums["mostly edited"] > len(self._f1s):
            yield (
                f"The mask figures are probably wrong: {self._sums['mostly edited']:,} of {len(self._f1s):,} true "
                "masks mark most of their image as edited. If they mark the edit in "
                + (
                    "white, set dataset.inverted_masks=false"
                    if inverted
                    else "black, set dataset.inverted_masks=true"
                )
            )
        if undefined := len(self._f1s) - len(self._aucs):
            yield f"Images whose true mask is empty or full have no AUC, and are not in mean_pixel_auc ({undefined:,})."
        if not self._are_probabilities:
            yield "image_f1 is null, since the scores are not probabilities from 0 to 1."
        elif 2 * self._sums["sure of real"] > self._predicted["real"]:
            yield (
                "Most images that the detector calls real have a score above 0.5. image_auc and image_f1 take "
                "a score for the probability of a forgery, and not for the confidence in the label."
            )
        if self._scores and len(set(self._forged)) < 2:
            yield "image_auc is null, since it needs both real and forged images."

    @property
    def _are_probabilities(self) -> bool:
        return all(0 <= score <= 1 for score in self._scores)


def printed_tables(metrics: Json) -> list[Table]:
    labels = {name: figure.label for name, figure in FIGURES.items()} | _POOLED
    rows = [[label, f"{metrics[name]:.3f}"] for name, label in labels.items() if metrics[name] is not None]
    return [Table("Masks and scores", ["figure", "value"], rows)] if rows else []
