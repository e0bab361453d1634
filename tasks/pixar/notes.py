"""Counting and naming the images that were scored in an unusual way, or not at all."""

from collections.abc import Iterable, Mapping, Sequence

from vlbench.interfaces.task import Record

_NAMED = 5

FLAGS = {
    "no_prediction": "Images with no prediction count as wrong, with an empty mask",
    "no_predicted_mask": "Tampered images with no predicted mask count as having an empty one",
    "no_predicted_objects": "Tampered images with no predicted objects count as misses",
    "no_description": "Tampered images with no description have a similarity of 0",
    "no_score": "image_auc and image_f1 are null, since some images have no score",
    "no_true_mask": "Tampered images with no true mask are classified, but left out of the mask metrics",
    "no_mapping_entry": "Tampered images with no entry in mapping.json are in the global figures only",
    "no_metadata": "Tampered images with no metadata have no true objects and an empty true description",
    "unknown_object": "Objects in the metadata that are not among the 81 classes are passed over",
    "object_mask_as_truth": "Tampered images with no soft mask are scored against their object mask",
    "empty_true_mask": "True masks have no pixel under the mask rule, so only an empty prediction is right",
    "resized_true_mask": "True masks of another size than their image are resized",
    "resized_mask": None,
    "zero_one_mask": "Predicted masks of 0 and 1 are read as binary; task.zero_one_masks=false reads 1 as 1/255",
    "faint_mask": "Predicted masks of 0 and 1 count as empty; task.zero_one_masks=true reads them as binary",
}
"""What may be in a record's `flags`. None is too ordinary for a note."""

_LEFT_OUT = {
    "mapped_but_absent": "Images that mapping.json names are not in their folder, so the set is incomplete",
    "not_an_image": "Files in the image folders that are not images are passed over",
    "not_selectable": "Tampered images with no entry in mapping.json cannot be in the subset",
    "unpaired_masks": "True masks that pair with no image are not used",
    "unmatched_predictions": "Predictions that are for no image of this dataset are not used",
}


def flagged(records: Iterable[Record]) -> dict[str, list[str]]:
    """The ids of the records that have each flag."""
    ids: dict[str, list[str]] = {flag: [] for flag in FLAGS}
    for record in records:
        for flag in record["flags"]:
            ids[flag].append(record["id"])
    return ids


def notes_on(names: Mapping[str, Sequence[str]]) -> list[str]:
    notes = []
    for reason, sentence in (FLAGS | _LEFT_OUT).items():
        if sentence and (found := names.get(reason)):
            more = f", and more under {reason} in irregular.json" if len(found) > _NAMED else ""
            notes.append(f"{sentence} ({len(found):,}): {', '.join(found[:_NAMED])}{more}.")
    return notes
