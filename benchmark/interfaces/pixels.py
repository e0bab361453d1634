"""A model's image preprocessing in two steps, so that images can travel and be kept as bytes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray
    from PIL.Image import Image


@dataclass(frozen=True)
class Resize:
    """Resize with Pillow to `width` by `height`, by stretching, or by way of a `shortest_edge` and a centre crop."""

    width: int
    height: int
    resample: int
    """One of Pillow's filters, such as `Resampling.BICUBIC`."""
    shortest_edge: int | None = None
    rounding: Literal["even", "down"] = "even"
    """Of an odd margin's half: torchvision rounds it to even, and transformers down."""

    def __call__(self, image: Image) -> Image:
        if self.shortest_edge is None:
            return image.resize((self.width, self.height), self.resample)
        width, height = (int(self.shortest_edge * side / min(image.size)) for side in image.size)
        halve = round if self.rounding == "even" else int
        left, top = halve((width - self.width) / 2), halve((height - self.height) / 2)
        resized = image.resize((width, height), self.resample)
        return resized.crop((left, top, left + self.width, top + self.height))


@dataclass(frozen=True)
class PixelRecipe:
    """What a wrapper's `prepare_image` does: `resize`, then (value / 255 - mean) / std.

    `resize` is hashable and picklable, and gives one size. Models with equal ones can share resized images.

        PixelRecipe(Resize(224, 224, Resampling.BICUBIC), mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
    """

    resize: Callable[[Image], Any]
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def bytes_of(self, image: Image) -> NDArray[np.uint8]:
        """[height, width, 3]."""
        import numpy as np

        return np.asarray(self.resize(image))

    def normalised(self, batch: torch.Tensor) -> torch.Tensor:
        """[n, height, width, 3] bytes to [n, 3, height, width] float32, on the same device."""
        import torch

        # CUDA turns a division by a plain number into a product, which rounds otherwise.
        constants = torch.tensor([(255.0,) * 3, self.mean, self.std], dtype=torch.float32)
        full, mean, std = constants.to(batch.device)[:, :, None, None]
        return batch.permute(0, 3, 1, 2).contiguous().float().div_(full).sub_(mean).div_(std)
