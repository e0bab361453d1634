"""Gradient times activation, taken on a library's own forward pass."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn

from vlbench.explaining.geometry import Floats, input_box
from vlbench.interfaces.heatmap import Heatmap

Prepare = Callable[[Image], Tensor]
"""An image to the [3, height, width] values that the network takes."""

_SCALE = 256.0
"""Keeps small gradients from rounding to 0 in fp16."""
_BLUR = 1.0
"""In patches. A token's share is noisy, and its neighbours' tell much of what it holds."""


@dataclass(frozen=True)
class Shares:
    """What each place adds to a number, to first order."""

    values: Tensor
    """[tokens] of a transformer, or [rows, columns] of a convolutional network."""
    total: float


def shares_of(number: Callable[[], Tensor], taps: Sequence[nn.Module]) -> Shares | None:
    """Gradient times output of each of `taps`, summed over them, their channels and their calls.

    Gradients are on only from the first tap, and no weight's `grad` is touched. None if a tap is not called.
    """
    seen: list[Tensor] = []

    def keep(module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        torch.set_grad_enabled(True)
        seen.append(output if output.requires_grad else output.detach().requires_grad_())
        return seen[-1]

    with torch.inference_mode(False), torch.no_grad():  # Leaving puts back the caller's mode.
        with ExitStack() as hooks:
            for tap in taps:
                hooks.enter_context(tap.register_forward_hook(keep))
            total = number()
        if len(seen) < len(taps):
            return None
        gradients = torch.autograd.grad(total * _SCALE, seen)
    products = [
        gradient.float() * output.detach().float() for gradient, output in zip(gradients, seen, strict=True)
    ]
    values = torch.stack([product.sum(dim=(0, 1 if product.ndim == 4 else 2)) for product in products])
    return Shares(values.sum(dim=0).cpu() / _SCALE, float(total.detach()))


def batch_of_one(network: nn.Module, pixels: Tensor) -> Tensor:
    weight = next(network.parameters())
    return pixels[None].to(weight.device, weight.dtype)


def patch_map(
    values: Tensor,
    patch: tuple[int, int],
    prepare: Prepare,
    pixels: Tensor,
    image: Image,
    method: str,
    margin: float,
) -> Heatmap:
    """The map of a transformer whose last tokens are the patches of `pixels`, row by row."""
    height, width = pixels.shape[-2:]
    rows, columns = height // patch[0], width // patch[1]
    left, top, right, bottom = input_box(prepare, image.size)
    # Pixels that fill no whole patch are never read.
    right = left + (right - left) * columns * patch[1] / width
    bottom = top + (bottom - top) * rows * patch[0] / height
    grid = values[-rows * columns :].reshape(rows, columns)
    return Heatmap(smoothed(grid), method, (left, top, right, bottom), margin)


def smoothed(grid: Tensor) -> Floats:
    """A Gaussian blur, which is narrower on a grid of fewer than 14 patches a side."""
    rows, columns = grid.shape
    deviation = _BLUR * min(1, (rows * columns) ** 0.5 / 14)

    def blur(cells: int) -> Floats:
        weights = np.exp(-0.5 * ((np.arange(cells) - np.arange(cells)[:, None]) / deviation) ** 2)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    return np.asarray(blur(rows) @ grid.numpy() @ blur(columns).T)
