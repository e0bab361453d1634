"""How far rounding may move a result in each precision, and true fp32 whatever the calling program has chosen."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple


class Tolerance(NamedTuple):
    """The largest difference that rounding explains. The columns differ in what is compared, and how."""

    padding: float
    """One kernel sums in another order, as when padding is cut. It bounds an embedding's error for its length."""
    batch: float
    """The same code runs in another batch. It bounds a score, which is a single number and may be a small one."""
    other_code: float
    """A shortcut or a heat map runs other kernels, which round at other steps. It bounds the worst element."""


TOLERANCES = {
    "fp32": Tolerance(padding=1e-5, batch=1e-4, other_code=1e-4),
    "fp16": Tolerance(padding=4e-3, batch=1e-2, other_code=2e-2),
    "bf16": Tolerance(padding=3e-2, batch=5e-2, other_code=1e-1),
}

_PARENTS = [("generic", "all"), ("cuda", "all"), ("mkldnn", "all")]
_OPERATIONS = [(backend, name) for backend in ("cuda", "mkldnn") for name in ("matmul", "conv", "rnn")]

# The switches belong to the process, and a judge is called from several threads at once.
_lock = threading.Lock()
_restoring = ExitStack()
_callers = 0


@contextmanager
def true_fp32() -> Iterator[None]:
    """Turn off TF32, bf16 products and cuDNN's attention within the block.

    cuDNN rounds fp32 convolutions to ten bits by default, which moves scores in the fourth digit. Its attention,
    which torch prefers on an H100, builds a plan for each new shape, and nearly every batch of captions has one.
    """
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
    """Turn both of torch's sets of switches, since reading an older one raises if the newer disagree.

    `torch.compile` and `cudnn.flags` read the older ones. Writing an older one overwrites the newer.
    """
    import torch

    inherited = _own_precisions()
    ieee = dict.fromkeys(_OPERATIONS, "ieee")
    _set_precisions(ieee)
    products = torch.get_float32_matmul_precision()
    try:
        convolutions = torch.backends.cudnn.allow_tf32
    except RuntimeError:  # It disagrees with "ieee".
        convolutions = True
    attention = torch.backends.cuda.cudnn_sdp_enabled()

    def turn(
        products: str, convolutions: bool, attention: bool, precisions: dict[tuple[str, str], str]
    ) -> None:
        torch.set_float32_matmul_precision(products)
        torch.backends.cudnn.allow_tf32 = convolutions
        torch.backends.cuda.enable_cudnn_sdp(attention)
        _set_precisions(precisions)

    try:
        turn("highest", False, False, ieee)
        yield
    finally:
        turn(products, convolutions, attention, inherited)


def _own_precisions() -> dict[tuple[str, str], str]:
    """Return each operation's own setting, which is "none" if it follows its backend or the global switch.

    torch reports only the precision in effect, so the parents are cleared meanwhile. Newer versions start cuDNN
    in a state that cannot be written back: it follows a parent that is set, and is otherwise "tf32".
    """
    import torch

    read = torch._C._get_fp32_precision_getter
    in_effect = {backend: read(backend, name) for backend, name in _PARENTS}
    parents = {}
    for parent in _PARENTS:
        parents[parent] = read(*parent)
        _set_precisions({parent: "none"})
    own = {operation: read(*operation) for operation in _OPERATIONS}
    _set_precisions({_PARENTS[0]: "ieee"})
    for backend, name in _OPERATIONS:
        if read(backend, name) != own[backend, name] and in_effect[backend] != "none":
            own[backend, name] = "none"
    _set_precisions(parents)
    return own


def _set_precisions(precisions: dict[tuple[str, str], str]) -> None:
    """The public `torch.backends.mkldnn.fp32_precision` would set the global switch, and not its own."""
    import torch

    for (backend, operation), precision in precisions.items():
        torch._C._set_fp32_precision_setter(backend, operation, precision)
