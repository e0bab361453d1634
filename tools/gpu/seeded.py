"""Every built-in wrapper that uses a device, on seeded weights that are written here and need no network."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import open_clip
import torch
import transformers as hf
from photos import WORDS

import vlbench
from vlbench.config import catalog
from vlbench.interfaces.model import Model
from vlbench.models.albef.network import ContrastiveNetwork, MatchingNetwork
from vlbench.wrapping import wrap

from doubles import families, tiny_clips
from doubles.tiny_matchers import PIECES, bert_tokenizer

Maker = Callable[[str], Model]
"""Makes a new wrapper, for a device."""

OFFLOADED: dict[str, dict[str, str | None]] = {
    "hf_dual Siglip": {"logit_scale": None, "logit_bias": None, "text_model": "cpu", "vision_model": "disk"},
    "hf_generative qwen2_5_vl": {"model.visual": None, "model.language_model": "disk", "lm_head": "disk"},
}


def wrappers(folder: Path, cleanup: ExitStack) -> dict[str, Maker]:
    """Return a maker for each tiny model of the tests. A checkpoint is written when it is first needed."""

    @cache
    def options(name: str) -> dict[str, Any]:
        (folder / name).mkdir()
        return cleanup.enter_context(families.tiny_model(name, folder / name))

    def built(name: str, _: str) -> Model:
        return vlbench.load_model(name.split()[0], **options(name))

    def spread(name: str, parts: dict[str, str | None] | None, device: str) -> Model:
        """A part with no place lies on `device`, and no parts mean auto. The reference on the CPU is in one piece."""
        places = {part: place or device for part, place in parts.items()} if parts else "auto"
        return vlbench.load_model(
            name.split()[0], **options(name), device_map=None if device == "cpu" else places
        )

    def wrapped_open_clip(device: str) -> Model:
        network, preprocess = tiny_clips.save_clip("tiny", folder / "unused.pt")
        return wrap(network.to(device), preprocess, open_clip.get_tokenizer("tiny"))

    def wrapped_transformers(device: str) -> Model:
        files = options("hf_dual Siglip")["checkpoint"]
        images = hf.AutoImageProcessor.from_pretrained(files)
        return wrap(hf.AutoModel.from_pretrained(files).to(device), images, bert_tokenizer())

    names = []
    for config in catalog.entries("model"):
        if families.wrapper_class(config).uses_device:
            # A family without a tiny model stays in the list, and fails there. A preset adds nothing new.
            names += families.tiny_names_of(config) or ([] if families.parent_of(config) else [config])
    return {
        **{name: partial(built, name) for name in names},
        **{f"{name} device_map=auto": partial(spread, name, None) for name in OFFLOADED},
        **{f"{name} device_map=offloaded": partial(spread, name, parts) for name, parts in OFFLOADED.items()},
        "wrap open_clip": wrapped_open_clip,
        "wrap transformers": wrapped_transformers,
    }


def save_siglip_base(folder: Path) -> None:
    for part in (hf.SiglipModel(hf.SiglipConfig()), hf.SiglipImageProcessorPil(), bert_tokenizer()):
        part.save_pretrained(folder)


def save_albef(folder: Path, image_size: int) -> None:
    """ALBEF has one size. Its tensors of one shape share their values, which keeps the file small."""
    with torch.device("meta"):
        shapes = MatchingNetwork(image_size).state_dict() | ContrastiveNetwork(image_size).state_dict()
    drawn = cache(lambda shape, is_scale: is_scale + 0.03 * torch.randn(shape))
    state = {
        name: drawn(meta.shape, meta.ndim == 1 and name.endswith("weight")) for name, meta in shapes.items()
    }
    torch.save({"model": state}, folder / "albef.pth")
    pieces = [f"[unused{index}]" for index in range(100)] + ["[UNK]", "[CLS]", *PIECES[5:], *WORDS]
    pieces = list(dict.fromkeys(pieces))
    pieces += [f"[more{index}]" for index in range(30522 - len(pieces))]
    (folder / "vocab.txt").write_text("\n".join(pieces))
