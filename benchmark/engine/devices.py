"""Choosing a device, and the torch state in which a wrapper is called."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from vlbench.engine.precision import true_fp32
from vlbench.errors import UserError
from vlbench.interfaces.model import Runtime

_OUT_OF_MEMORY = re.compile(
    "out of memory|can't allocate memory|not enough memory"
    # cuBLAS and cuDNN allocate beside torch. cuDNN passes over each algorithm whose workspace does not fit.
    "|_ALLOC(ATION)?_FAILED|CUBLAS_STATUS_NOT_INITIALIZED"
    "|unable to find an engine to execute|unable to find a valid cuDNN algorithm"
    # MPS.
    "|invalid buffer size|insufficient memory|failed to allocate",
    re.IGNORECASE,
)
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def cores() -> int:
    """How many this job may use: its affinity, its container's quota, and what SLURM gave it."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(OSError, ValueError):
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        limits.append(-(-quota // period))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    return max(1, min(limits))


def cores_per_rank() -> int:
    """The ranks on one machine share its cores."""
    return max(1, cores() // int(os.environ.get("LOCAL_WORLD_SIZE") or 1))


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
def inference(runtime: Runtime, autocast: bool, gradients: bool = False) -> Iterator[None]:
    """No gradients, and true fp32. `autocast` is for a wrapper that does not cast its own weights."""
    with ExitStack() as stack:
        if "torch" in sys.modules:
            import torch

            stack.enter_context(torch.set_grad_enabled(gradients and torch.is_grad_enabled()))
            stack.enter_context(on_device(runtime.device))
            stack.enter_context(true_fp32())
            # Entered even when off, since the caller may be inside an autocast of its own.
            lowered = autocast and runtime.precision != "fp32"
            kind = torch.device(runtime.device).type
            # Its cache would outlive this call there, and hand the caller weights that have no gradient.
            dtype = runtime.dtype if lowered else None
            stack.enter_context(torch.autocast(kind, dtype, enabled=lowered, cache_enabled=False))
        yield


def is_out_of_memory(error: BaseException) -> bool:
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or (isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error)) is not None)
    )


def release_memory() -> None:
    import gc

    gc.collect()
    if "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized():
        sys.modules["torch"].cuda.empty_cache()
    if "torch" in sys.modules and sys.modules["torch"].backends.mps.is_available():
        sys.modules["torch"].mps.empty_cache()
