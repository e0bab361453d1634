"""Choosing a device, and the torch state in which a wrapper is called."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from vlbench.engine.precision import true_fp32
from vlbench.errors import UserError
from vlbench.interfaces.model import Runtime


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve_device(name: str) -> str:
    """`auto` is CUDA, then MPS, then the CPU. A device that is not there is an error, never a fallback."""
    if name == "cpu":
        return name
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise UserError(f"Unknown device '{name}'. Give cpu, cuda, cuda:1, mps or a GPU's number.") from error
    backend = getattr(torch, device.type, None)
    count = backend.device_count() if hasattr(backend, "device_count") and backend.is_available() else 0  # type: ignore[union-attr]
    if (device.index or 0) >= count:
        raise UserError(
            f"The device {name} is not available: torch finds {count} of type {device.type}. "
            "Choose another, or device=cpu."
        )
    return name


@contextmanager
def on_device(device: str) -> Iterator[None]:
    """Make `device` the one that a wrapper's plain `.cuda()` means."""
    with ExitStack() as stack:
        if device.startswith("cuda:"):
            import torch

            stack.enter_context(torch.cuda.device(device))
        yield


@contextmanager
def inference(runtime: Runtime, autocast: bool) -> Iterator[None]:
    """No gradients, and true fp32. `autocast` is for a wrapper that does not cast its own weights."""
    with ExitStack() as stack:
        if "torch" in sys.modules:
            import torch

            stack.enter_context(torch.no_grad())
            stack.enter_context(on_device(runtime.device))
            stack.enter_context(true_fp32())
            # Entered even when off, since the caller may be inside an autocast of its own.
            lowered = autocast and runtime.precision != "fp32"
            kind = torch.device(runtime.device).type
            stack.enter_context(torch.autocast(kind, runtime.dtype if lowered else None, enabled=lowered))
        yield


def leave_training(*holders: object) -> list[Any]:
    """Put the holders, and the torch modules among their attributes, in eval mode. Returns those changed."""
    if "torch" not in sys.modules:
        return []
    import torch

    candidates = [
        value for holder in holders for value in (holder, *getattr(holder, "__dict__", {}).values())
    ]
    roots = [value for value in candidates if isinstance(value, torch.nn.Module)]
    training = [module for root in roots for module in root.modules() if module.training]
    for root in roots:
        root.eval()
    return training


def is_out_of_memory(error: BaseException | None) -> bool:
    phrases = ("out of memory", "can't allocate memory")
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or (isinstance(error, RuntimeError) and any(phrase in str(error).lower() for phrase in phrases))
    )


def release_memory() -> None:
    import gc

    gc.collect()
    if "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized():
        sys.modules["torch"].cuda.empty_cache()
