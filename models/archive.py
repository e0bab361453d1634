"""The one reader of a file of weights: torch.save's, TorchScript's or safetensors. No pickled code runs.

A training checkpoint also holds the optimiser's state and a config, whose classes
`torch.load(weights_only=True)` refuses. Here each such object is read as an inert stand-in. Only the tensors
that are asked for leave the disk, as copies, and only they need torch.
"""

from __future__ import annotations

import io
import json
import pickle
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlbench.errors import UserError

if TYPE_CHECKING:
    import torch

Shapes = dict[str, tuple[int, ...]]

_STORAGES = {
    "FloatStorage": "float32",
    "DoubleStorage": "float64",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ShortStorage": "int16",
    "CharStorage": "int8",
    "ByteStorage": "uint8",
    "BoolStorage": "bool",
}
# A pickled module keeps its tensors under these, which its state_dict does not name.
_MODULE_SLOTS = ("_modules", "_parameters", "_buffers")
_SETTINGS = ("", "hyper_parameters.", "hparams.", "args.", "config.", "cfg.")
_LABELS = {"step": ("global_step", "step"), "epoch": ("epoch",), "seed": ("seed",)}


@dataclass(frozen=True)
class _StoredTensor:
    dtype: str
    record: str
    length: int
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]


class _Inert(dict[Any, Any]):
    """Stands in for every pickled class and function. It keeps a mapping's items and an object's attributes."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def __call__(self, *_: Any) -> _Inert:
        return _Inert()

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            self.update(state | self)

    def _discard(self, _: Any) -> None:
        return None

    append = extend = add = _discard


class _Unpickler(pickle.Unpickler):
    """Imports nothing: a name in the file resolves to a dtype, a describer of tensors or `_Inert`."""

    def __init__(self, data: bytes, classes: set[str]) -> None:
        super().__init__(io.BytesIO(data))
        self._classes = classes

    def find_class(self, module: str, name: str) -> Any:
        self._classes.add(name)
        # A pickle can set attributes on what it is handed, so it gets fresh functions.
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, *layout: _StoredTensor(*storage, *layout[:3])
        if module == "torch._utils" and name.startswith("_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if (module, name) == (
            "torch._tensor",
            "_rebuild_from_type_v2",
        ):  # A tensor that was given attributes.
            return lambda rebuild, _, arguments, __: rebuild(*arguments)
        return _STORAGES.get(name, _Inert) if module == "torch" else _Inert

    def persistent_load(self, pid: Any) -> tuple[Any, str, int]:
        _, dtype, key, _, length = pid
        return dtype, f"data/{key}", length


class Archive:
    """A file's content, with nested keys joined by dots, as in `state_dict.module.visual.proj`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.classes: set[str] = set()
        """The names of the classes that it pickled."""
        self.shapes: Shapes = {}
        self._values: dict[str, Any] = {}
        with _explained(path), path.open("rb") as file:
            start = file.read(9)
            self._safetensors = not start.startswith(b"PK\x03\x04") and start[8:] == b"{"
            if self._safetensors:
                file.seek(8)
                header = json.loads(file.read(int.from_bytes(start[:8], "little")))
                self._values = header.pop("__metadata__", None) or {}
                self.shapes = {name: tuple(entry["shape"]) for name, entry in header.items()}
            else:
                self._values = dict(_flattened(self._unpickled(start.startswith(b"PK\x03\x04")), "", set()))
                tensors = {name: value for name, value in self._values.items() if hasattr(value, "stride")}
                self.shapes = {name: tuple(map(int, tensor.shape)) for name, tensor in tensors.items()}

    def labels(self) -> dict[str, int]:
        """The step, the epoch and the seed, as far as the trainer wrote them down."""
        found: dict[str, int] = {}
        for label, keys in _LABELS.items():
            # Among a trainer's settings, `epoch` and `step` say how long it was to run.
            for place in _SETTINGS if label == "seed" else _SETTINGS[:1]:
                for value in (self._values.get(place + key) for key in keys):
                    if type(value) in (int, str) and str(value).isdecimal():
                        found.setdefault(label, int(str(value)))
        return found

    def read(self, names: Iterable[str]) -> dict[str, torch.Tensor]:
        with _explained(self.path), self._reader() as read:
            return {name: read(name) for name in names}

    def _unpickled(self, zipped: bool) -> Any:
        if not zipped:  # The format from before PyTorch 1.6.
            import torch

            return torch.load(self.path, map_location="cpu", weights_only=True)
        with zipfile.ZipFile(self.path) as archive:
            (entry,) = (e for e in archive.infolist() if e.filename.partition("/")[2] == "data.pkl")
            entry.CRC = entry.CRC or None  # type: ignore[assignment]  # torch can be told to write none.
            return _Unpickler(archive.read(entry), self.classes).load()

    @contextmanager
    def _reader(self) -> Iterator[Callable[[str], torch.Tensor]]:
        import torch

        if self._safetensors:
            from safetensors import safe_open

            with safe_open(self.path, "pt") as opened:
                yield lambda name: opened.get_tensor(name).clone()
            return
        with self.path.open("rb") as file:
            archive: Any = torch.PyTorchFileReader(file) if self.classes else None

            @cache  # Sharded training leaves many tensors in one record.
            def record(key: str, length: int, dtype: torch.dtype) -> torch.Tensor:
                if archive.get_record_size(key) != length * dtype.itemsize:
                    raise ValueError(f"{key} has the wrong size")
                storage = archive.get_storage_from_record(key, length, dtype).untyped_storage()
                return torch.empty(0, dtype=dtype).set_(storage)

            def read(name: str) -> torch.Tensor:
                stored = self._values[name]
                if isinstance(stored, torch.Tensor):
                    return stored
                values = record(stored.record, stored.length, getattr(torch, stored.dtype))
                tensor = values.as_strided(stored.shape, stored.stride, stored.offset)
                # A copy keeps no more of a shared record than it needs.
                return tensor if tensor.numel() == len(values) and tensor.is_contiguous() else tensor.clone()

            yield read


def _flattened(content: Any, prefix: str, above: set[int]) -> Iterator[tuple[str, Any]]:
    if not isinstance(content, dict) or id(content) in above:
        return
    for key, value in content.items():
        if isinstance(key, str) and isinstance(value, dict):
            inner = prefix if key in _MODULE_SLOTS else f"{prefix}{key}."
            yield from _flattened(value, inner, above | {id(content)})
        elif isinstance(key, str):
            yield prefix + key, value


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UserError(f"Cannot read the checkpoint {path}: {error.strerror}. Check the path.") from error
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        if path.stat().st_size < 1024 and path.read_bytes().startswith(b"version https://git-lfs"):
            raise UserError(f"{path} is a Git LFS pointer, not the weights. Run `git lfs pull`.") from error
        raise UserError(
            f"{path} is not a whole PyTorch checkpoint that can be read without running pickled code. "
            "If its download was cut short, delete it and get it again."
        ) from error
