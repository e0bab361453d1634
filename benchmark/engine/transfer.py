"""Bringing a batch of prepared images to the device: as bytes, in one piece, and normalised there."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from vlbench.engine.methods import Preparer

if TYPE_CHECKING:
    import torch


def to_device(images: list[Any], preparer: Preparer, device: str) -> list[Any]:
    """What the wrapper's method is given for the results of `preparer`."""
    if preparer.shared is not None and preparer.shared.levels is not None:
        return _normalised(images, preparer.shared.levels, device)
    if device.startswith("cuda") and preparer.prepare is not None:
        import torch

        if all(isinstance(image, torch.Tensor) and image.device.type == "cpu" for image in images):
            return [image for batch in _uploaded(images, device) for image in batch]
    return images


def _normalised(images: list[Any], levels: Any, device: str) -> list[torch.Tensor]:
    import numpy as np
    import torch

    table = torch.from_numpy(np.array(levels, np.float32).reshape(3 * 256)).to(device)
    starts = torch.tensor([0, 256, 512], dtype=torch.int32).view(3, 1, 1).to(device)
    pixels = [torch.from_numpy(image) for image in images]
    # On the CPU one image at a time stays in the processor's cache.
    batches = [image[None] for image in pixels] if device == "cpu" else _uploaded(pixels, device)
    looked_up = (
        table.index_select(0, batch.int().add_(starts).flatten()).view(batch.shape) for batch in batches
    )
    return [image for batch in looked_up for image in batch]


def _uploaded(tensors: list[torch.Tensor], device: str) -> list[torch.Tensor]:
    """One batch if the tensors are alike, and otherwise a batch for each."""
    import torch

    first = tensors[0]
    if any(tensor.shape != first.shape or tensor.dtype != first.dtype for tensor in tensors):
        return [tensor[None].to(device) for tensor in tensors]
    # torch reuses pinned memory, and only once the copy that read it has ended.
    pinned = device.startswith("cuda")
    batch = torch.empty((len(tensors), *first.shape), dtype=first.dtype, device="cpu", pin_memory=pinned)
    return [torch.stack(tensors, out=batch).to(device, non_blocking=pinned)]
