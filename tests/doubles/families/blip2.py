"""BLIP-2."""

import transformers as hf

from vlbench.models.blip2 import Blip2

from doubles.families import tiny, version_case
from doubles.outputs import reseeded, scores
from doubles.tiny_matchers import MAX_TOKENS, PIECES, SMALL, bert_tokenizer


@tiny("blip2")
def write(folder, placeholders=True, padding_side="right"):
    """A newer processor puts `placeholders` for the queries before a caption."""
    text = {"vocab_size": len(PIECES), "max_position_embeddings": MAX_TOKENS, "use_qformer_text_input": True}
    config = hf.Blip2Config(
        vision_config=SMALL | {"image_size": 48, "patch_size": 16},
        qformer_config=SMALL | text,
        num_query_tokens=4,
        image_text_hidden_size=16,
        image_token_index=len(PIECES) if placeholders else None,
    )
    images, tokenizer = (
        hf.BlipImageProcessorPil(size={"height": 48, "width": 48}),
        bert_tokenizer(padding_side),
    )
    hf.Blip2ForImageTextRetrieval(config).save_pretrained(folder)
    hf.Blip2Processor(images, tokenizer, 4 if placeholders else None).save_pretrained(folder)
    return {"checkpoint": reseeded(folder)}


@tiny("blip2 itc")
def write_contrastive(folder):
    return write(folder) | {"head": "itc"}


@version_case(Blip2)
def blip2(request):
    files = write("tiny")
    return [scores(Blip2(**files, head=head)) for head in ("itm", "itc")]
