"""A preprocessing with a name, so that a photo is prepared once for all the models that prepare it alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """What a wrapper's `shared_preprocessing` returns.

    Example:
        levels = (np.arange(256, dtype=np.float32) / 255 - 0.5) / 0.5
        Preprocessing("bicubic to 224", methodcaller("resize", (224, 224)), np.stack([levels] * 3))
    """

    name: str
    """Equal names promise equal results of `prepare`. It need not cover `levels`."""

    prepare: Callable[[Image], Any]
    """It runs in a loader thread, and sees only the pixels.

    With `levels`, it resizes and crops, and returns an RGB image or a [height, width, 3] array of uint8.
    Without, it returns a tensor, an array or a dict of them, which the wrapper must not change in place.
    """

    levels: NDArray[np.float32] | None = None
    """A [3, 256] table of what the network is given for each byte of each channel, after scaling and normalising.

    Images then travel as bytes, and the wrapper gets float32 tensors of [3, height, width] on its device.
    A table gives the very same values on every device, which arithmetic does not.
    """

    def __call__(self, image: Image) -> Any:
        """Return one image as the wrapper gets it in a run, but on the CPU."""
        prepared = self.prepare(image)
        if self.levels is None:
            return prepared
        import numpy as np
        import torch

        pixels = np.asarray(prepared)
        return torch.from_numpy(np.stack([self.levels[c].take(pixels[:, :, c]) for c in range(3)]))
