"""One image's outcome: the detector's answer set against the truth, small enough to journal."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from vlbench.data.images import open_raw
from vlbench.data.masks import levels_of
from vlbench.errors import ImageError, UserError
from vlbench.interfaces.detector import OBJECTS, Edit, label_index, object_probabilities, score_value
from vlbench.interfaces.task import Json, Outcome
from vlbench.tasks.pixar import pixels
from vlbench.tasks.pixar.dataset import Photo
from vlbench.tasks.pixar.metadata import read_metadata
from vlbench.tasks.pixar.previews import encode_preview


@dataclass(frozen=True)
class MaskOptions:
    rule: str = "paper"
    zero_one: bool = True
    peak: int = 0
    """These two set the scale of a predicted mask, as `levels_of` describes."""


def outcome_of(
    item: Photo, label: Any, edit: Edit | None, options: MaskOptions, score: Any = None
) -> Outcome | ImageError:
    """`edit` is None for an image that is not tampered. `flags` lists what was unusual: see notes.py."""
    try:
        outcome: Outcome = {"predicted": None if label is None else label_index(label), "flags": []}
        if score is not None:
            outcome["score"] = score_value(score)
        if edit is not None:
            for part in (_meaning(item, edit), _location(item, edit.mask, options)):
                outcome["flags"] += [flag for flag, raised in part.pop("flags").items() if raised]
                outcome |= part
    except ImageError as error:
        return error
    except ValueError as error:
        raise UserError(f"The detector's answer for {item.path} cannot be scored: {error}.") from error
    return outcome


def read_truth(
    path: str, frame: pixels.Size, rule: str, inverted: bool = False
) -> tuple[np.ndarray, pixels.Size]:
    """The true pixels at the size `frame`, and the file's own size."""
    image = open_raw(path)
    if inverted and image.mode == "RGB":  # Colours on white become colours on black, which can be read.
        image, inverted = ImageOps.invert(image), False
    try:
        return pixels.true_pixels(levels_of(image), frame, rule, inverted), image.size
    except ValueError as error:
        raise ImageError(f"Cannot read the mask {path}: {error}.") from error


def _meaning(item: Photo, edit: Edit) -> Json:
    if not isinstance(edit.text, str | None):
        raise ValueError(f"its text is a {type(edit.text).__name__}, not a string")
    metadata = read_metadata(item.metadata)
    part: Json = {
        "true_objects": [OBJECTS[index] for index in metadata.objects],
        "true_description": metadata.description,
        "description": edit.text,
        "flags": {
            "no_metadata": item.metadata is None,
            "unknown_object": metadata.has_unknown_object,
            "no_predicted_objects": edit.objects is None,
            "no_description": not edit.text,
        },
    }
    if edit.objects is not None:
        scores = object_probabilities(edit.objects)
        part["predicted_objects"] = [name for name, p in zip(OBJECTS, scores, strict=True) if p >= 0.5]
        # Not for a figure: it shows a resumed run whether the detector has changed.
        part["best_object"] = max(scores)
        if metadata.objects:
            # A tie goes to the wrong object, or a detector that says nothing would find every person.
            best = max(scores[index] for index in metadata.objects)
            ahead = sum(p >= best for index, p in enumerate(scores) if index not in metadata.objects)
            part["object_rank"] = ahead + 1
    return part


def _location(item: Photo, mask: Any, options: MaskOptions) -> Json:
    with Image.open(item.path) as image:
        size = image.size
    frame = pixels.frame_of(size, options.rule)
    flags = {"no_predicted_mask": mask is None, "no_true_mask": item.mask is None}
    part: Json = {"flags": flags}

    if mask is None:
        scores = np.zeros(frame[::-1], np.float32)
    else:
        try:
            levels = levels_of(mask, options.zero_one, options.peak)
        except ValueError as error:
            raise ValueError(f"its mask is unreadable, since {error}") from error
        scores = pixels.probabilities(levels, frame)
        flags["resized_mask"] = levels.values.shape != scores.shape
        flags["zero_one_mask" if options.zero_one else "faint_mask"] = levels.peaks_at_one
    predicted = scores > 0.5
    if mask is not None:
        part["mask_preview"] = encode_preview(predicted)

    if item.mask is not None:
        truth, true_size = read_truth(item.mask, frame, options.rule, item.inverted)
        overlap = pixels.overlap_of(truth, predicted)
        part["overlap"] = list(astuple(overlap))
        counts = pixels.histograms(truth, scores)
        part["histograms"] = pixels.pack(counts)
        # Each of 256 levels has a bin of its own, so such a mask needs no sorting.
        binned = mask is None or (levels.values.itemsize == 1 and not flags["resized_mask"])
        part["pixel_auc"] = pixels.roc_auc(counts) if binned else pixels.exact_auc(truth, scores)
        flags["object_mask_as_truth"] = Path(item.mask).parent.name == "masks"
        flags["resized_true_mask"] = true_size != size
        flags["empty_true_mask"] = overlap.true == 0
    return part
