"""PEFT adapters on open_clip's attention, which is torch's own layer in open_clip 3 and another in open_clip 4.

An adapter that was trained with either gives the same scores with both.
"""

import re
from collections.abc import Callable
from typing import Any

from torch import nn

from vlbench.weights import Checkpoint
from vlbench.weights.adapters import ADAPTER_CONFIG


def with_adapter(model: Any, adapter: Checkpoint, merge: bool, apply: Callable[[bool], object]) -> None:
    """Call `apply`, which puts the adapter into `model`, and merges it if its argument says so."""
    settings = adapter.settings(ADAPTER_CONFIG)
    # PEFT can adapt a whole attention layer only if it is torch's, so that stands in until the adapter is merged.
    replaced = {
        block: block.attn
        for name, block in model.named_modules()
        if type(block).__name__ == "ResidualAttentionBlock"
        and not isinstance(block.attn, nn.MultiheadAttention)
        and _is_target(f"{name}.attn", settings.get("target_modules") or ())
    }
    for block, own in replaced.items():
        block.attn = nn.MultiheadAttention(own.out_proj.out_features, own.num_heads, device="meta")
        block.attn.load_state_dict(own.state_dict(), assign=True)
    apply(merge or bool(replaced))
    for block, own in replaced.items():
        own.load_state_dict(block.attn.state_dict(), assign=True)
        block.attn = own
    # torch's layer reads its out_proj's weight and never calls it, so an adapter there would be passed by.
    # One that started at zero is still zero, unless it was trained where it is called.
    if settings.get("init_lora_weights") in (True, "gaussian"):
        layers = [layer for layer in model.modules() if hasattr(layer, "attn")]
        for attention in (layer.attn for layer in layers if isinstance(layer.attn, nn.MultiheadAttention)):
            projection: Any = attention.out_proj
            if hasattr(projection, "lora_B"):
                projection.merge()


def _is_target(name: str, targets: Any) -> bool:
    """PEFT takes one text as a pattern, and a list as the endings of names."""
    if isinstance(targets, str):
        return re.fullmatch(targets, name) is not None
    return any(f".{name}".endswith(f".{target}") for target in targets)
