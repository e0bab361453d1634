"""The tensors of a file that is laid out as ALBEF's authors save it: at the top, or under `model`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from vlbench.weights.archive import Archive, Shapes

if TYPE_CHECKING:
    import torch


def tensor_shapes(path: Path) -> Shapes:
    archive = Archive(path)
    return {name: archive.shapes[stored] for name, stored in _names(archive).items()}


def read_tensors(path: Path, names: Iterable[str]) -> dict[str, torch.Tensor]:
    archive = Archive(path)
    stored = _names(archive)
    return {name: archive.read([stored[name]])[stored[name]] for name in names}


def _names(archive: Archive) -> dict[str, str]:
    inner = {name.removeprefix("model."): name for name in archive.shapes if name.startswith("model.")}
    return inner or {name: name for name in archive.shapes}
