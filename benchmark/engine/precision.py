"""True fp32, whatever torch's defaults or the calling program have chosen.

cuDNN rounds fp32 convolutions to ten bits by default, which moves scores in the fourth digit, and a training
script may have allowed TF32 or bf16 for every matrix product.

cuDNN's attention, which torch prefers on an H100 in bf16 and fp16, is turned off with them. It builds a plan for
each new shape, and nearly every batch of captions has a new shape.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# The switches belong to the process, and a judge is called from several threads at once.
_lock = threading.Lock()
_restoring = ExitStack()
_callers = 0


@contextmanager
def true_fp32() -> Iterator[None]:
    global _callers
    with _lock:
        if not _callers:
            _restoring.enter_context(_switched())
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _restoring.close()


@contextmanager
def _switched() -> Iterator[None]:
    """torch has an older and a newer set of switches, and reading an older one raises if they disagree.

    `torch.compile` and `cudnn.flags` read them, so both sets are turned. The older overwrite the newer.
    """
    import torch

    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    newer = (backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn)

    def turn(products: str, convolutions: bool, precisions: list[str]) -> None:
        torch.set_float32_matmul_precision(products)
        cudnn.allow_tf32 = convolutions
        for operation, precision in zip(newer, precisions, strict=True):
            operation.fp32_precision = precision

    products = _older(torch.get_float32_matmul_precision, "highest")
    convolutions = _older(lambda: cudnn.allow_tf32, True)
    precisions = [operation.fp32_precision for operation in newer]
    cudnn_attention = backends.cuda.cudnn_sdp_enabled()
    try:
        turn("highest", False, ["ieee"] * len(newer))
        backends.cuda.enable_cudnn_sdp(False)
        yield
    finally:
        backends.cuda.enable_cudnn_sdp(cudnn_attention)
        turn(products, convolutions, precisions)


def _older(read: Callable[[], Any], default: Any) -> Any:
    try:
        return read()
    except RuntimeError:  # The program uses the newer switches, so this one is as torch set it.
        return default
