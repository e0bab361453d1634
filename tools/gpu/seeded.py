"""Every built-in wrapper that uses a device, on seeded weights that are written here and need no network."""

import io
import json
import re
import string
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import open_clip
import sentencepiece
import torch
import transformers as hf
from photos import WORDS
from safetensors.torch import save_file

import vlbench
from vlbench.interfaces.model import Model
from vlbench.models.albef.network import ContrastiveNetwork, MatchingNetwork
from vlbench.models.pixar import prompt
from vlbench.models.pixar.network import Network
from vlbench.wrapping import wrap

from doubles import tiny_chat_models, tiny_clips, tiny_matchers
from doubles.tiny_matchers import MAX_TOKENS, PIECES, SMALL, bert_tokenizer

_VISION = SMALL | {"image_size": 32, "patch_size": 16}
_TEXT = SMALL | {"vocab_size": len(PIECES), "max_position_embeddings": MAX_TOKENS}
_ENDS = {"bos_token_id": 2, "eos_token_id": 3}
Maker = Callable[[str], Model]
"""Makes a new wrapper, for a device."""


def wrappers(folder: Path) -> dict[str, Maker]:
    """By a config's name and what sets the case apart. Each checkpoint is written when it is first needed."""

    @cache
    def saved(write: Callable[..., Any], *kind: str) -> str:
        path = folder / "-".join([write.__name__, *kind])
        path.mkdir()
        torch.manual_seed(0)
        write(*kind, path)
        return str(path)

    def built(name: str, write: Callable[..., Any], *kind: str, **options: Any) -> Maker:
        key = "pretrained" if name == "clip" else "checkpoint"
        return lambda _: vlbench.load_model(name, **{key: saved(write, *kind)}, **options)

    def albef(head: str, _: str) -> Model:
        files = saved(save_albef)
        return vlbench.load_model("albef", checkpoint=f"{files}/albef.pth", vocabulary=files, head=head)

    def wrapped_open_clip(device: str) -> Model:
        network, preprocess = tiny_clips.save_clip("tiny", folder / "unused.pt")
        return wrap(network.to(device), preprocess, open_clip.get_tokenizer("tiny"))

    def wrapped_transformers(device: str) -> Model:
        files = saved(save_dual, "Siglip")
        images = hf.AutoImageProcessor.from_pretrained(files)
        return wrap(hf.AutoModel.from_pretrained(files).to(device), images, bert_tokenizer())

    chats = tiny_chat_models.ARCHITECTURES
    return {
        **{f"clip {arch}": built("clip", save_open_clip, arch) for arch in ("tiny-quickgelu", "tiny-resnet")},
        **{f"hf_dual {kind}": built("hf_dual", save_dual, kind) for kind in ("CLIP", "Siglip", "Siglip2")},
        **{f"albef {head}": partial(albef, head) for head in ("itm", "itc")},
        **{name: built(name, tiny_matchers.save_tiny, name) for name in ("blip", "vilt", "bridgetower")},
        **{f"hf_generative {a}": built("hf_generative", tiny_chat_models.save_tiny_model, a) for a in chats},
        "blind_lm": built("blind_lm", save_language_model),
        "pixar": built("pixar", save_pixar, max_new_tokens=1),
        "wrap open_clip": wrapped_open_clip,
        "wrap transformers": wrapped_transformers,
    }


def save_open_clip(arch: str, folder: Path) -> None:
    tiny = arch in tiny_clips.VARIANTS
    config = tiny_clips.config_of(arch) if tiny else open_clip.get_model_config(arch)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))


def save_dual(kind: str, folder: Path) -> None:
    """`kind` is transformers' name for a family, which is made tiny, or `SiglipBase`."""
    images = {
        "CLIP": lambda: hf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32),
        "Siglip": lambda: hf.SiglipImageProcessorPil(size={"height": 32, "width": 32}),
        "Siglip2": lambda: hf.Siglip2ImageProcessorPil(max_num_patches=16),
        "SiglipBase": hf.SiglipImageProcessorPil,
    }[kind]()
    sizes = {} if kind == "SiglipBase" else {"text_config": _TEXT | _ENDS, "vision_config": _VISION}
    config = getattr(hf, f"{kind.removesuffix('Base')}Config")(**sizes)
    for part in (hf.AutoModel.from_config(config), images, bert_tokenizer()):
        part.save_pretrained(folder)


def save_albef(folder: Path, image_size: int = 32) -> None:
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


def save_language_model(folder: Path) -> None:
    config = hf.GPT2Config(vocab_size=len(PIECES), n_embd=32, n_layer=2, n_head=2, **_ENDS)
    tokenizer = bert_tokenizer()
    tokenizer.bos_token = "[CLS]"
    for part in (hf.GPT2LMHeadModel(config), tokenizer):
        part.save_pretrained(folder)


def save_pixar(folder: Path) -> None:
    pieces = io.BytesIO()
    lines = iter([prompt.BEFORE_IMAGE, prompt.AFTER_IMAGE, string.ascii_letters])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=pieces, vocab_size=120, model_type="bpe", minloglevel=2
    )
    (folder / "tokenizer.model").write_bytes(pieces.getvalue())
    marks = ("<im_start>", "<im_end>", "[CLS]", "[OBJ]", "[SEG]")
    llama = SMALL | {"vocab_size": 120 + len(marks)}
    documents = {
        "added_tokens.json": {mark: 120 + index for index, mark in enumerate(marks)},
        "tokenizer_config.json": {},
        "config.json": llama | {"vision_tower": "tower", "mm_vision_select_layer": -2},
    }
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document))
    for part in (hf.CLIPVisionModel(hf.CLIPVisionConfig(**_VISION)), hf.CLIPImageProcessorPil()):
        part.save_pretrained(folder / "tower")
    encoder = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "global_attn_indexes": []}
    sam = hf.SamConfig(vision_config=encoder | {"initializer_range": 0.02}, initializer_range=0.05)
    state = Network(hf.LlamaConfig(**llama), sam, SMALL["hidden_size"]).state_dict()
    torch.save({_as_in_sam(name): tensor for name, tensor in state.items()}, folder / "pytorch_model.bin")


def _as_in_sam(name: str) -> str:
    """The wrapper takes our own names for all but the layers of the decoder's heads."""
    places = {"proj_in": 0, "layers.0": 1, "proj_out": 2}
    pattern = r"(_mlps\.\d|iou_prediction_head)\.(proj_in|layers\.0|proj_out)"
    return re.sub(pattern, lambda found: f"{found[1]}.layers.{places[found[2]]}", name)
