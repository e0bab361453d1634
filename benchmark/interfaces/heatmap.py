"""What `Model.heatmap` is asked, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Box = tuple[float, float, float, float]
"""(left, top, right, bottom), in pixels of the photo."""


@dataclass(frozen=True, eq=False)
class Margin:
    """The number to explain: the sum of `weights[i] * score(image, texts[i])`.

    Two captions have the weights (1, -1), one caption has (1,), and a class has a weight for each prompt.
    """

    texts: tuple[str, ...]
    weights: tuple[float, ...]
    direction: NDArray[np.float64] | None = None
    """For a dual encoder: the margin is this vector times the image's unit embedding."""


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A grid over a photo, such as `Heatmap(relevance.reshape(14, 14), "attention rollout")`."""

    values: Any
    """[rows, columns], as a tensor or an array. Above 0 where the photo raises the margin."""
    method: str
    """Printed on the card."""
    box: Box | None = None
    """What the grid spans; padding lies outside the photo. None is what `prepare_image` keeps."""
    margin: float | None = None
    """The margin as the map's own pass found it. If the scores give another, the map is not used."""
