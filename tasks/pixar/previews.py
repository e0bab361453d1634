"""A predicted mask, small enough to keep in its record for the sample picture."""

import base64
import io

import numpy as np
from PIL import Image

from vlbench.tasks.pixar.pixels import scaled_to

_SIDE = 256


def encode_preview(mask: np.ndarray) -> str:
    """A 1-bit PNG in base64."""
    image = Image.fromarray(mask.view(np.uint8))
    small = np.asarray(image.resize(scaled_to(image.size, _SIDE), Image.Resampling.NEAREST))
    file = io.BytesIO()
    Image.fromarray(small != 0).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def decode_preview(text: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(text))).convert("L")
