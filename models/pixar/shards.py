"""Reading the tensors of a sharded checkpoint straight to their device."""

import pickle
import zipfile
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from vlbench.data.documents import read_json
from vlbench.errors import UserError
from vlbench.interfaces.model import Runtime
from vlbench.models.pixar.files import ENTRY_FILES
from vlbench.weights import Checkpoint, first_line


def read_tensors(checkpoint: Checkpoint, runtime: Runtime) -> dict[str, torch.Tensor]:
    """Every tensor, on the runtime's device and in its precision.

    Each shard is mapped rather than read, and let go before the next, so the model is never held twice.
    The tensors are copies, which a trainer that saves over the file cannot change.
    """
    tensors = {}
    for path in _shards(checkpoint):
        shard = _mapped(path)
        while shard:
            name, tensor = shard.popitem()
            tensors[name] = tensor.to(runtime.device, runtime.dtype, copy=True)
    return tensors


def _shards(checkpoint: Checkpoint) -> list[Path]:
    failures = []
    for name in ENTRY_FILES:
        try:
            path = checkpoint.file(name)
        except UserError as error:
            failures.append(error)
            continue
        if not name.endswith(".json"):
            return [path]
        index = read_json(path)
        if not isinstance(index, dict) or not isinstance(index.get("weight_map"), dict):
            raise UserError(f"{path} has no weight_map. Download the checkpoint again.")
        return [checkpoint.file(shard) for shard in sorted(set(index["weight_map"].values()))]
    raise UserError(f"Found none of {', '.join(ENTRY_FILES)}. {failures[-1]}")


def _mapped(path: Path) -> dict[str, torch.Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        shard = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, OSError, LookupError) as error:
        refused = isinstance(error, pickle.UnpicklingError)
        reason = "it is damaged, or holds code beside its tensors." if refused else first_line(error)
        raise UserError(
            f"Cannot read the weights in {path}: {reason} If its download was cut short, get it again."
        ) from error
    if not isinstance(shard, dict) or not all(isinstance(value, torch.Tensor) for value in shard.values()):
        raise UserError(f"{path} is not a flat set of tensors. Give a merged checkpoint.")
    return shard
