"""The CLIP in a file of weights, and what that file says of its architecture. No tensor is read."""

from __future__ import annotations

from pathlib import Path

from vlbench.errors import UserError
from vlbench.weights.archive import Archive
from vlbench.weights.networks import StoredNetwork, contents, find_network

# The second is Apple's name, which open_clip converts.
_ANCHOR = r"visual\..*\.weight|image_encoder\.model\.patch_emb.*"
_BIG_VISION = (".npz", ".npy")


def find_clip(path: Path, weights_key: str | None) -> StoredNetwork | None:
    """None for big_vision's NumPy files, which open_clip reads itself."""
    if path.suffix in _BIG_VISION:
        return None
    archive = Archive(path)
    if any("lora_" in name for name in archive.shapes) and not any("base_layer" in n for n in archive.shapes):
        raise UserError(
            f"{path} holds LoRA tensors that are not a whole PEFT model's. Give a PEFT adapter's folder as "
            "model.adapter, with its base as model.pretrained, or merge the adapter."
        )
    if stored := find_network(archive, _ANCHOR, weights_key):
        return stored
    if any("vision_model." in name for name in archive.shapes):
        raise UserError(
            f"{path} holds a transformers model, not open_clip's. Give the folder that save_pretrained "
            "writes to model=hf_dual, as model.checkpoint."
        )
    raise UserError(
        f"{path} holds no open_clip model, whose image tower is called visual. {contents(archive)}"
    )


def stated_activation(stored: StoredNetwork) -> str | None:
    """A TorchScript archive, or a model that was pickled whole, names its layers' classes."""
    return next((name for name in ("QuickGELU", "GELU") if name in stored.archive.classes), None)


def has_adapter_layers(stored: StoredNetwork) -> bool:
    """Whether it is the state_dict of a PEFT model, with the base and the adapter together."""
    return any(".base_layer." in name for name in stored.stored_names)
