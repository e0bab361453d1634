"""Gradient maps of the image towers of open_clip, transformers and timm, which are known by their parts.

Each function gives None for a tower that it does not know, and occlusion takes over.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn
from torch.nn import functional

from vlbench.explaining.geometry import input_box
from vlbench.explaining.gradients import Prepare, Shares, batch_of_one, patch_map, shares_of, smoothed
from vlbench.interfaces.heatmap import Heatmap, Margin


@dataclass(frozen=True)
class Taps:
    """Where in a tower the map is taken."""

    modules: Sequence[nn.Module]
    method: str
    patch: tuple[int, int] | None = None
    """Height and width. None for a convolutional network."""


def open_clip_map(network: Any, prepare: Prepare, image: Image, margin: Margin) -> Heatmap | None:
    """`network` is an open_clip model, and `prepare` its preprocessing."""
    visual = network.visual
    if hasattr(visual, "trunk"):
        taps = timm_taps(visual.trunk)
    elif hasattr(visual, "layer4"):
        taps = _last_stage(visual.layer4)
    elif blocks := getattr(getattr(visual, "transformer", None), "resblocks", None):
        taps = _last_layers(blocks, "ln_1", visual.patch_size)
    else:
        taps = None
    return tower_map(visual, network.encode_image, taps, prepare, image, margin)


def transformers_map(network: Any, processor: Any, image: Image, margin: Margin) -> Heatmap | None:
    """`network` has `get_image_features`, and `processor` is its image processor."""
    tower: Any = getattr(network, "vision_model", None)
    patches = getattr(getattr(tower, "embeddings", None), "patch_embedding", None)
    if patches is None:
        return None
    patch = (tower.config.patch_size,) * 2
    if isinstance(getattr(tower, "head", None), nn.Module):
        taps: Taps | None = _pooling_head(tower.post_layernorm, patch)
    else:
        taps = _last_layers(getattr(tower.encoder, "layers", ()), "layer_norm1", patch)

    def inputs_of(image: Image) -> dict[str, Tensor]:
        return {name: torch.as_tensor(value[0]) for name, value in processor([image]).items()}

    def embed(pixels: Tensor, **others: Tensor) -> Any:
        output = network.get_image_features(pixel_values=pixels, **others)
        return getattr(output, "pooler_output", output)

    if isinstance(patches, nn.Conv2d):
        return tower_map(tower, embed, taps, lambda image: inputs_of(image)["pixel_values"], image, margin)
    # The whole photo, cut into a grid of its own shape, and then padded with tokens.
    inputs = inputs_of(image)
    if taps is None or "spatial_shapes" not in inputs:
        return None
    pixels = batch_of_one(tower, inputs.pop("pixel_values"))
    others = {name: value[None].to(pixels.device) for name, value in inputs.items()}
    if (shares := _shares(lambda: embed(pixels, **others), taps, margin)) is None:
        return None
    rows, columns = inputs["spatial_shapes"].tolist()
    grid = shares.values[: rows * columns].reshape(rows, columns)
    return Heatmap(smoothed(grid), taps.method, (0, 0, *image.size), shares.total)


def timm_taps(trunk: Any) -> Taps | None:
    if type(trunk).__name__ == "ConvNeXt":
        return _last_stage(trunk.stages[-1])
    if (
        type(trunk).__name__ not in ("VisionTransformer", "Eva")
        or type(trunk.patch_embed).__name__ != "PatchEmbed"
    ):
        return None
    if getattr(trunk, "attn_pool", None) is not None:
        return _pooling_head(trunk.norm, trunk.patch_embed.patch_size)
    return _last_layers(trunk.blocks, "norm1", trunk.patch_embed.patch_size)


def tower_map(
    tower: nn.Module,
    embed: Callable[[Tensor], Tensor],
    taps: Taps | None,
    prepare: Prepare,
    image: Image,
    margin: Margin,
) -> Heatmap | None:
    """`embed` takes a batch of pixels through `tower` to the embeddings that are scored."""
    if taps is None:
        return None
    pixels = prepare(image)
    shares = _shares(lambda: embed(batch_of_one(tower, pixels)), taps, margin)
    if shares is None:
        return None
    if taps.patch is None:
        return Heatmap(shares.values, taps.method, input_box(prepare, image.size), shares.total)
    return patch_map(shares.values, taps.patch, prepare, pixels, image, taps.method, shares.total)


def _shares(embed: Callable[[], Tensor], taps: Taps, margin: Margin) -> Shares | None:
    if margin.direction is None:
        return None

    def number() -> Tensor:
        embedding = functional.normalize(embed()[0].float(), dim=0)
        return (embedding * torch.tensor(margin.direction, dtype=torch.float32).to(embedding.device)).sum()

    return shares_of(number, taps.modules)


def _pooling_head(norm: nn.Module, patch: tuple[int, int]) -> Taps:
    return Taps([norm], "gradient × activation at the pooling head", patch)


def _last_layers(layers: Sequence[Any], norm: str, patch: tuple[int, int]) -> Taps | None:
    """A class token reads the patches only through attention, so the taps are the norms that feed it.

    Ahead of a norm, gradient times activation would be 0, since a norm ignores scale.
    """
    last = list(layers)[-max(1, len(layers) // 3) :]
    if not last or not all(hasattr(layer, norm) for layer in last):
        return None
    return Taps([getattr(layer, norm) for layer in last], "gradient × activation in the last layers", patch)


def _last_stage(stage: nn.Module) -> Taps:
    return Taps([stage], "gradient × activation at the last convolution")
