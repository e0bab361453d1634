"""The dual encoders of transformers."""

from functools import partial

import transformers as hf

from vlbench.models.hf_dual import HfDual

from doubles.families import tiny, version_case
from doubles.outputs import reseeded, scores
from doubles.tiny_duals import save_dual
from doubles.tiny_matchers import LETTERS, MAX_TOKENS, PIECES, SMALL, bert_tokenizer

_IMAGES = {
    "CLIP": lambda: hf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32),
    "Siglip": lambda: hf.SiglipImageProcessorPil(size={"height": 32, "width": 32}),
    "Siglip2": lambda: hf.Siglip2ImageProcessorPil(max_num_patches=16),
}


def write(kind, folder):
    text = {
        "vocab_size": len(PIECES),
        "max_position_embeddings": MAX_TOKENS,
        "bos_token_id": 2,
        "eos_token_id": 3,
    }
    config = getattr(hf, f"{kind}Config")(
        text_config=SMALL | text, vision_config=SMALL | {"image_size": 32, "patch_size": 16}
    )
    for part in (hf.AutoModel.from_config(config), _IMAGES[kind](), bert_tokenizer()):
        part.save_pretrained(folder)
    return {"checkpoint": folder}


for _kind in _IMAGES:
    tiny(f"hf_dual {_kind}")(partial(write, _kind))


@tiny("flava")
def write_flava(folder, padding_side="right"):
    """The published checkpoint has the heads of pre-training, as this one has."""
    config = hf.FlavaConfig(
        image_config=SMALL | {"image_size": 32, "patch_size": 16, "vocab_size": 8},
        text_config=SMALL | {"vocab_size": len(PIECES), "max_position_embeddings": MAX_TOKENS},
        multimodal_config=SMALL,
        image_codebook_config={"hidden_size": 4, "vocab_size": 8, "num_blocks_per_group": 1},
        hidden_size=64,
        projection_dim=16,
    )
    square = {"height": 32, "width": 32}
    images = hf.FlavaImageProcessorPil(size=square, crop_size=square)
    for part in (hf.FlavaForPreTraining(config), images, bert_tokenizer(padding_side)):
        part.save_pretrained(folder)
    return {"checkpoint": reseeded(folder)}


@tiny("metaclip2")
def write_metaclip2(folder, padding_side="right"):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *LETTERS, "<mask>"]
    tokenizer = hf.XLMRobertaTokenizer([(piece, -1.0) for piece in pieces], padding_side=padding_side)
    text = {"vocab_size": len(tokenizer), "max_position_embeddings": MAX_TOKENS, "eos_token_id": 2}
    config = hf.MetaClip2Config(
        text_config=SMALL | text, vision_config=SMALL | {"image_size": 32, "patch_size": 16}
    )
    square = {"height": 32, "width": 32}
    for part in (
        hf.MetaClip2Model(config),
        hf.CLIPImageProcessorPil(size=square, crop_size=square),
        tokenizer,
    ):
        part.save_pretrained(folder)
    return {"checkpoint": reseeded(folder)}


@version_case(HfDual)
def flava_and_metaclip2(request):
    return [scores(HfDual(**save(save.__name__))) for save in (write_flava, write_metaclip2)]


@version_case(HfDual)
def hf_dual(request):
    for kind in ("Siglip", "CLIP"):
        save_dual(kind, kind)
    return [scores(HfDual(reseeded(kind))) for kind in ("Siglip", "CLIP")]
