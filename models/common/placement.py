"""Spreading a transformers network over GPUs, the CPU and the disk, as `model.device_map` says."""

from __future__ import annotations

import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from itertools import chain
from typing import Any

from vlbench.engine.devices import resolve_device
from vlbench.errors import UserError, missing_extra, unknown_name

Place = str | int
"""A device's name, a GPU's number, or "disk"."""
DeviceMap = Place | dict[str, Place]

_STRATEGIES = ("auto", "balanced", "balanced_low_0", "sequential")
_HOST = ("cpu", "disk")


def checked_map(name: str, value: object) -> DeviceMap:
    if isinstance(value, Mapping) and value and all(type(place) in (str, int) for place in value.values()):
        return {str(part): place for part, place in value.items()}
    if isinstance(value, str | int) and not isinstance(value, bool):
        return value
    raise UserError(
        f"model.{name} is {value!r}. Give auto, a device, or a device for each of the network's modules, "
        "as in {vision_model: 0, text_model: disk}."
    )


def chooses_gpus(device_map: DeviceMap) -> bool:
    places = device_map.values() if isinstance(device_map, dict) else [device_map]
    return any(place not in _HOST for place in places)


def require_accelerate() -> None:
    if find_spec("accelerate") is None:
        raise missing_extra("model.device_map", "accelerate")


def is_spread(module: Any) -> bool:
    """Return True if accelerate moves this module's inputs, and perhaps fetches its weights, at each call."""
    return hasattr(module, "_hf_hook")


def weights_at_hand(module: Any) -> AbstractContextManager[Any]:
    """Read a module's own weights within this block. Outside it, offloaded ones are placeholders without values."""
    if not is_spread(module):
        return nullcontext()
    from accelerate.utils import align_module_device

    fetched: AbstractContextManager[Any] = align_module_device(module)
    return fetched


def input_device(network: Any) -> Any:
    """Return the device for a network's inputs. Its own `device` is that of a weight, which may be offloaded."""
    return network._hf_hook.execution_device if is_spread(network) else network.device


def spread(network: Any, device_map: DeviceMap, device: str) -> None:
    """Move a finished network from the CPU to its places. It then reads nothing more from its checkpoint's files.

    `device` holds the modules that the map does not name, and computes for those that are offloaded.
    """
    import torch
    from accelerate import dispatch_model
    from accelerate.utils import set_module_tensor_to_device

    # These read the weights of their children without calling them, so they must fetch those too.
    whole = [
        type(module).__name__
        for module in network.modules()
        if isinstance(module, torch.nn.MultiheadAttention) or hasattr(module, "base_layer")
    ]
    main = _checked_place(device)
    stated = {"": main} | _stated_places(network, device_map, main, whole)
    stated |= {name: main for name in _read_directly(network) if _place_of(name, stated) in _HOST}
    places = dict(_leaves(network, "", stated))
    # A tensor that the map names has no module of its own that would fetch it or move it.
    loose = [name for name, _ in _tensors(network) if name in places]
    places |= {name: main for name in loose if places[name] in _HOST}
    in_memory = {}
    for name, tensor in _tensors(network):
        place = _place_of(name, places)
        # What stays in memory must no longer be mapped from a file. Buffers are never offloaded.
        if place == "cpu" or (place == "disk" and not isinstance(tensor, torch.nn.Parameter)):
            in_memory[name] = tensor.data = tensor.data.clone()
    if set(places.values()) == {main}:
        network.to(main)
        return
    for name in loose:
        set_module_tensor_to_device(network, name, places[name])
    folder = tempfile.mkdtemp(prefix="vlbench-offload-")
    weakref.finalize(network, shutil.rmtree, folder, ignore_errors=True)
    with warnings.catch_warnings(action="ignore"):  # It warns of each name that is a tensor's.
        dispatch_model(
            network,
            places,
            main_device=main,
            state_dict=in_memory,
            offload_dir=folder,
            skip_keys=network._skip_keys_device_placement,
            preload_module_classes=whole,
            force_hooks=True,
        )


def _read_directly(network: Any) -> Iterator[str]:
    """Yield the parts that transformers reads without calling them, and that therefore cannot be offloaded.

    They are the embedding tables, and each model's first weight, whose device is taken for the model's.
    """
    from torch import nn
    from transformers import PreTrainedModel

    for name, module in network.named_modules():
        if isinstance(module, PreTrainedModel):
            name, _ = next(module.named_parameters(name))
        if isinstance(module, PreTrainedModel | nn.Embedding):
            yield name.partition(".base_layer")[0]  # An adapter's layer stays in one piece.


def _stated_places(network: Any, device_map: DeviceMap, device: str, whole: list[str]) -> dict[str, str]:
    """Return the place of each module or tensor that the map names. The whole network has the name ""."""
    from accelerate.utils import get_balanced_memory, get_max_memory, infer_auto_device_map

    if device_map in _STRATEGIES:
        options = {"no_split_module_classes": [*(network._no_split_modules or ()), *whole]}
        memory = {"cpu": get_max_memory()["cpu"]} if device == "cpu" else None
        if device_map != "sequential" and device != "cpu":
            memory = get_balanced_memory(network, low_zero=device_map == "balanced_low_0", **options)
        device_map = infer_auto_device_map(network, memory, **options)
    stated = device_map if isinstance(device_map, dict) else {"": device_map}
    known = [name for name, _ in chain(network.named_modules(remove_duplicate=False), _tensors(network))]
    if unknown := sorted(stated.keys() - known):
        raise unknown_name("module in model.device_map", unknown[0], dict(network.named_children()))
    return {name: _checked_place(place) for name, place in stated.items()}


def _checked_place(place: Place) -> str:
    if place in _HOST:
        return str(place)
    import torch

    try:
        device = torch.device(resolve_device(f"cuda:{place}" if str(place).isdigit() else str(place)))
    except UserError as error:
        raise UserError(
            f"model.device_map takes {', '.join(_STRATEGIES)}, disk or devices. {error}"
        ) from error
    return "cpu" if device.type == "cpu" else f"{device.type}:{device.index or 0}"


def _leaves(part: Any, name: str, stated: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the places of parts that do not overlap."""
    start = f"{name}." if name else ""
    if name and not any(other.startswith(start) for other in stated):
        yield name, _place_of(name, stated)
        return
    for own, child in chain(part.named_children(), _tensors(part, recurse=False)):
        yield from _leaves(child, start + own, stated)


def _tensors(module: Any, recurse: bool = True) -> Iterator[tuple[str, Any]]:
    options = {"recurse": recurse, "remove_duplicate": False}
    return chain(module.named_parameters(**options), module.named_buffers(**options))


def _place_of(name: str, places: dict[str, str]) -> str:
    """The longest name that encloses `name` decides, as in transformers."""
    while name and name not in places:
        name = name.rpartition(".")[0]
    return places[name]
