"""PEFT adapters, run unmerged by PEFT's own layers."""

from __future__ import annotations

import warnings
from importlib.util import find_spec
from typing import Any

from vlbench.errors import UserError, missing_extra
from vlbench.weights import Checkpoint, check_keys, first_line

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


def require_peft(adapter: Checkpoint) -> None:
    if find_spec("peft") is None:
        raise missing_extra(f"The adapter {adapter.source}", "peft")


def with_adapter_layers(network: Any, adapter: Checkpoint) -> Any:
    """A PeftModel around `network`, which gets the adapter's layers, not yet filled."""
    require_peft(adapter)
    import peft
    import torch

    try:
        with adapter.unchanged():
            config: Any = peft.PeftConfig.from_pretrained(str(adapter.file(ADAPTER_CONFIG).parent))
        # These act in PeftModel.forward, which is passed by when a tower is called on its own.
        if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
            raise UserError(
                f"The adapter {adapter.source} works through its prompt, which is not supported. "
                "Give one that changes weights, such as LoRA."
            )
        config.inference_mode = True
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
            return peft.PeftModel(network, config)
    except (ValueError, TypeError, KeyError) as error:
        raise _misfit(adapter, error) from error


def adapted(network: Any, adapter: Checkpoint) -> Any:
    """`network`, which is on the CPU or on its device, with the adapter in it. Every tensor must fit."""
    wrapped = with_adapter_layers(network, adapter)
    file = adapter.file(next((name for name in ADAPTER_WEIGHTS if adapter.has(name)), ADAPTER_WEIGHTS[0]))
    with adapter.unchanged(), warnings.catch_warnings(action="ignore"):
        try:
            report = wrapped.load_adapter(str(file.parent), "default", torch_device="cpu")
        except Exception as error:  # PEFT passes on what torch, pickle and safetensors raise.
            raise _misfit(adapter, error) from error
    check_keys(adapter.source, report.missing_keys, report.unexpected_keys)
    return wrapped.get_base_model().requires_grad_(False).eval()


def _misfit(adapter: Checkpoint, error: Exception) -> UserError:
    reason = first_line(ValueError(" ".join(str(error).split())[:300]))
    return UserError(
        f"Cannot put the adapter {adapter.source} on its base model: {reason} "
        "Check that the base is the one that it was trained on."
    )
