"""Image preprocessing that several wrappers share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from vlbench.interfaces.model import Model


def normalised(image: Image, mean: Sequence[float], std: Sequence[float]) -> torch.Tensor:
    """[3, h, w] floats. In NumPy, since torch would start a thread pool in every loader thread."""
    pixels = np.asarray(image).transpose(2, 0, 1).astype(np.float32, order="C")
    pixels /= 255
    pixels -= np.asarray(mean, np.float32)[:, None, None]
    pixels /= np.asarray(std, np.float32)[:, None, None]
    return torch.from_numpy(pixels)


def pixel_batch(model: Model, images: Sequence[Any]) -> torch.Tensor:
    """Stack on the model's device what its `prepare_image` gave, preparing any image that is still raw."""
    tensors = [model.prepare_image(image) if isinstance(image, Image) else image for image in images]
    return torch.stack(tensors).to(model.runtime.device, model.runtime.dtype)
