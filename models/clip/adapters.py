"""PEFT adapters on open_clip's attention, which is torch's own layer in open_clip 3 and another in open_clip 4."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import open_clip
from torch import nn

from vlbench.errors import UserError
from vlbench.weights import Checkpoint
from vlbench.weights.contents import ADAPTER_CONFIG


def starts_at_zero(adapter: Checkpoint) -> bool:
    """Return True if the adapter changes nothing until it is trained, which is PEFT's default for every kind."""
    settings = adapter.settings(ADAPTER_CONFIG)
    starts = [value for name, value in settings.items() if re.fullmatch(r"init_(\w+_)?weights", name)]
    return all(start in (True, "gaussian") for start in starts)


@contextmanager
def torch_attention(model: Any, adapter: Checkpoint) -> Iterator[bool]:
    """Put the adapter into `model` within this block. If it yields True, merge the adapter there too."""
    settings = adapter.settings(ADAPTER_CONFIG)
    passed_by = [
        name
        for name in _never_called(model)
        if _is_target(name, settings) and not _is_target(name.rpartition(".")[0], settings)
    ]
    if passed_by and not starts_at_zero(adapter):
        raise UserError(
            f"The adapter {adapter.source} lies on {passed_by[0]} and did not start at zero. torch's attention, "
            "which open_clip 3 uses, never calls that layer, and open_clip 4's does, so the adapter has two "
            "readings. From the training run, save the merged model (merge_and_unload)."
        )
    # PEFT can adapt a whole attention layer only if it is torch's, so that stands in until the adapter is merged.
    replaced = {
        block: block.attn
        for name, block in model.named_modules()
        if type(block).__name__ == "ResidualAttentionBlock"
        and not isinstance(block.attn, nn.MultiheadAttention)
        and _is_target(f"{name}.attn", settings)
    }
    for block, own in replaced.items():
        block.attn = nn.MultiheadAttention(own.out_proj.out_features, own.num_heads, device="meta")
        block.attn.load_state_dict(own.state_dict(), assign=True)
    yield bool(replaced)
    for block, own in replaced.items():
        own.load_state_dict(block.attn.state_dict(), assign=True)
        block.attn = own
    # An adapter that started at zero is still zero, unless it was trained where it is called.
    for layer in map(model.get_submodule, passed_by):
        if hasattr(layer, "merge"):
            layer.merge()


def _never_called(model: Any) -> Iterator[str]:
    """Yield the layers whose weights torch's attention reads directly, so that an adapter on them is passed by."""
    for name, layer in model.named_modules():
        is_pool = isinstance(
            layer, open_clip.modified_resnet.AttentionPool2d
        ) and open_clip.__version__.startswith("3.")
        if isinstance(layer, nn.MultiheadAttention) or is_pool:
            yield from (f"{name}.{child}" for child, _ in layer.named_children() if child.endswith("_proj"))


def _is_target(name: str, settings: dict[str, Any]) -> bool:
    targets = settings.get("target_modules")
    is_linear = targets == "all-linear" and name.endswith("_proj")
    return (is_linear or _matches(name, targets)) and not _matches(name, settings.get("exclude_modules"))


def _matches(name: str, patterns: Any) -> bool:
    """PEFT takes one text as a pattern, and a list as the endings of names."""
    if isinstance(patterns, str):
        return re.fullmatch(patterns, name) is not None
    return any(f".{name}".endswith(f".{ending}") for ending in patterns or ())
