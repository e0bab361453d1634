"""Masks as people save them, read as one level per pixel. What cannot be told is a `ValueError`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

_MOST_PAINTS = 16


@dataclass(frozen=True)
class Levels:
    """[h, w] values, and the value that stands for certainty."""

    values: np.ndarray
    full: int

    @property
    def could_be_faint(self) -> bool:
        """Whole numbers that were read as 0/1, though 1 might have meant 1/255."""
        return self.full == 1 and self.values.dtype.kind in "iu"


def levels_of(mask: Any, zero_one: bool = True) -> Levels:
    """`mask` is an image, an array or a tensor. With `zero_one`, whole numbers up to 1 are a binary mask."""
    values = _grey(mask) if isinstance(mask, Image.Image) else _plane(mask)
    if values.dtype == bool:
        return Levels(values, 1)
    low, high = values.min(), values.max()
    if values.dtype.kind == "f":
        if low >= 0 and high <= 1:
            return Levels(values, 1)
        if ((values == 0) | (values == 255)).all():
            return Levels(values, 255)
    # Sixteen bits that stay below 255 are a faint map, not an 8-bit one.
    elif low >= 0 and high <= 255 and (values.dtype.str[1:] != "u2" or high in (1, 255)):
        return Levels(values, 1 if zero_one and high == 1 else 255)
    elif low >= 0 and high <= 65535:
        return Levels(values, 65535)
    raise ValueError(f"its values run from {low:g} to {high:g}. Give probabilities (the sigmoid of logits)")


def _plane(mask: Any) -> np.ndarray:
    if hasattr(mask, "detach"):
        mask = (mask.float() if mask.is_floating_point() else mask).detach().cpu()
    values = np.asarray(mask)
    while values.ndim > 2 and 1 in (values.shape[0], values.shape[-1]):
        values = values[0] if values.shape[0] == 1 else values[..., 0]
    if values.ndim == 3 and values.shape[-1] in (3, 4) and values.dtype == np.uint8:
        return _grey(Image.fromarray(values))
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise ValueError(f"it has the shape {values.shape} and the type {values.dtype}. Give [h, w] numbers")
    return values


def _grey(image: Image.Image) -> np.ndarray:
    if len(image.getbands()) == 1 and image.mode != "P":
        return np.asarray(image)
    layers = image.convert("RGBA")
    red, green, blue, alpha = (np.asarray(band) for band in layers.split())
    *plain_colours, plain_alpha = (low == high for low, high in layers.getextrema())  # type: ignore[misc]
    if all(plain_colours):
        if not plain_alpha or alpha[0, 0] == 0:
            return alpha
        if image.mode == "P" and np.ptp(indices := np.asarray(image)):
            return indices  # Saved with no palette.
    if np.array_equal(red, green) and np.array_equal(red, blue):
        grey = red
    else:
        grey = (red | green | blue) != 0
        if layers.getcolors(_MOST_PAINTS) is None or (grey.all() and alpha.all()):
            raise ValueError("it is in colour, but not as a few plain colours on black. Save it in grey")
        grey = grey * np.uint8(255)
    if plain_alpha:
        return grey
    visible: np.ndarray = np.minimum(grey, alpha)
    if not visible.any():
        raise ValueError("its colours and its transparency mark opposite regions. Save it in grey")
    return visible
