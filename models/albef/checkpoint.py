"""The authors' two file layouts, and filling a network from either."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from torch.nn import functional

from vlbench.errors import UserError
from vlbench.interfaces.model import Runtime
from vlbench.models.albef.archive import read_tensors, tensor_shapes
from vlbench.models.albef.bert import WIDTH
from vlbench.models.albef.network import DEPTH, PATCH, ContrastiveNetwork, MatchingNetwork
from vlbench.weights import check_keys

_POSITIONS = "visual_encoder.pos_embed"
_TRAINING_ONLY = ("temp", "*_queue", "queue_ptr", "*_m.*", "text_encoder.cls.*", "*.position_ids")
_OTHER_HEAD = {
    MatchingNetwork: ("vision_proj.*", "text_proj.*"),
    ContrastiveNetwork: ("itm_head.*", *(f"text_encoder.*.layer.{i}.*" for i in range(DEPTH, 2 * DEPTH))),
}

Network = TypeVar("Network", MatchingNetwork, ContrastiveNetwork)


@dataclass(frozen=True)
class Layout:
    """What a checkpoint says of itself, read without its weights."""

    path: Path
    shapes: dict[str, tuple[int, ...]]
    pretraining: bool
    """Pre-training wraps BERT in a masked language model, which adds `.bert` to its names."""
    image_size: int

    def stored_name(self, name: str) -> str:
        return name.replace("text_encoder.", "text_encoder.bert.") if self.pretraining else name


def read_layout(path: Path) -> Layout:
    shapes = tensor_shapes(path)
    grid = math.isqrt(max(math.prod(shapes.get(_POSITIONS, ())) // WIDTH - 1, 1))
    if shapes.get(_POSITIONS) != (1, grid**2 + 1, WIDTH):
        raise UserError(
            f"The checkpoint {path} lacks, or has another shape for, {_POSITIONS}. "
            "Give one of ALBEF's pre-training or retrieval checkpoints, such as ALBEF.pth or mscoco.pth."
        )
    return Layout(path, shapes, any(name.startswith("text_encoder.bert.") for name in shapes), grid * PATCH)


def load_network(kind: type[Network], layout: Layout, image_size: int, runtime: Runtime) -> Network:
    # On the meta device nothing is allocated or drawn at random, and a tensor left unfilled cannot be used.
    with torch.device("meta"):
        network = kind(image_size)
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    shapes[_POSITIONS] = layout.shapes[_POSITIONS]
    names = {layout.stored_name(name): name for name in shapes}
    check_keys(
        str(layout.path),
        missing=[stored for stored, name in names.items() if layout.shapes.get(stored) != shapes[name]],
        unexpected=layout.shapes.keys() - names,
        harmless=(*_TRAINING_ONLY, *_OTHER_HEAD[kind]),
    )
    state = {names[stored]: tensor for stored, tensor in read_tensors(layout.path, names).items()}
    if image_size != layout.image_size:
        state[_POSITIONS] = _resized(state[_POSITIONS].float(), image_size // PATCH)
    network.load_state_dict(state, assign=True)
    return network.to(runtime.device, runtime.dtype).requires_grad_(False).eval()


def _resized(positions: torch.Tensor, grid: int) -> torch.Tensor:
    """As the authors do before fine-tuning. timm's own resampling antialiases, and gives other values."""
    first, patches = positions[:, :1], positions[:, 1:]
    square = patches.mT.unflatten(2, (math.isqrt(patches.shape[1]), -1))
    square = functional.interpolate(square, (grid, grid), mode="bicubic", align_corners=False)
    return torch.cat([first, square.flatten(2).mT], dim=1)
