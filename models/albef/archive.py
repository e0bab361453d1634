"""Reading the tensors of a `torch.save` file without running anything that it pickled.

A training checkpoint also holds the optimiser's state and a config, whose classes
`torch.load(weights_only=True)` refuses. Here each such object is read as an inert stand-in,
and only the tensors that are asked for leave the disk.
"""

import io
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from vlbench.errors import UserError

_STORAGES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
}


@dataclass(frozen=True)
class _StoredTensor:
    dtype: torch.dtype
    record: str
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]


class _Inert(dict[Any, Any]):
    """Stands in for every pickled class and function. It keeps a mapping's items and nothing else."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def __call__(self, *_: Any) -> "_Inert":
        return _Inert()

    def _discard(self, _: Any) -> None:
        return None

    __setstate__ = append = extend = add = _discard


class _Unpickler(pickle.Unpickler):
    """Imports nothing: a name in the file resolves to a dtype, a describer of tensors or `_Inert`."""

    def find_class(self, module: str, name: str) -> Any:
        # A pickle can set attributes on what it is handed, so it gets fresh functions.
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, *layout: _StoredTensor(*storage, *layout[:3])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        return _STORAGES.get(name, _Inert) if module == "torch" else _Inert

    def persistent_load(self, pid: Any) -> tuple[Any, str]:
        _, dtype, key, *_ = pid
        return dtype, f"data/{key}"


def tensor_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each of the model's tensors, by name."""
    with _opened(path) as (state, _):
        return {name: tuple(map(int, tensor.shape)) for name, tensor in state.items()}


def read_tensors(path: Path, names: Iterable[str]) -> dict[str, torch.Tensor]:
    with _opened(path) as (state, archive):
        return {name: state[name] if archive is None else _read(state[name], archive) for name in names}


def _read(stored: _StoredTensor, archive: Any) -> torch.Tensor:
    values = torch.frombuffer(bytearray(archive.get_record(stored.record)), dtype=stored.dtype)
    # The copy is aligned for vector instructions, and keeps no more of a shared record than it needs.
    return values.as_strided(stored.shape, stored.stride, stored.offset).clone()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """The model's state and the zip archive, which a file from before PyTorch 1.6 does not have."""
    try:
        with path.open("rb") as file:
            zipped = file.read(4) == b"PK\x03\x04"
            file.seek(0)
            if zipped:
                archive = torch.PyTorchFileReader(file)
                yield _model_state(_Unpickler(io.BytesIO(archive.get_record("data.pkl"))).load()), archive
            else:
                yield _model_state(torch.load(file, map_location="cpu", weights_only=True)), None
    except OSError as error:
        raise UserError(f"Cannot read the checkpoint {path}: {error.strerror}. Check the path.") from error
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(
            f"{path} is not a whole PyTorch checkpoint that can be read without running pickled code. "
            "If its download was cut short, delete it and get it again."
        ) from error


def _model_state(content: Any) -> dict[str, Any]:
    state = content.get("model", content)
    return {
        name: value
        for name, value in state.items()
        if isinstance(name, str) and isinstance(value, _StoredTensor | torch.Tensor)
    }
