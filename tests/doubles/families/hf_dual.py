"""The dual encoders of transformers."""

from functools import partial

import transformers as hf

from vlbench.models.hf_dual import HfDual

from doubles.families import tiny, version_case
from doubles.outputs import reseeded, scores
from doubles.tiny_duals import save_dual
from doubles.tiny_matchers import MAX_TOKENS, PIECES, SMALL, bert_tokenizer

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


@version_case(HfDual)
def hf_dual(request):
    for kind in ("Siglip", "CLIP"):
        save_dual(kind, kind)
    return [scores(HfDual(reseeded(kind))) for kind in ("Siglip", "CLIP")]
