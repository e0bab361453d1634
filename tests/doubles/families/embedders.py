"""The last-token embedders, and the models of sentence-transformers."""

from pathlib import Path

from vlbench.models.hf_embedder import HfEmbedder
from vlbench.models.sentence_transformer import SentenceTransformers

from doubles import tiny_embedders
from doubles.families import tiny, version_case
from doubles.outputs import reseeded, scores


@tiny("hf_embedder")
def write_qwen3(folder):
    return {"checkpoint": tiny_embedders.save_qwen3(folder)}


@tiny("gme")
def write_gme(folder):
    return {"checkpoint": tiny_embedders.save_gme(folder)}


@tiny("e5_v")
def write_e5_v(folder):
    return {"checkpoint": tiny_embedders.save_e5_v(folder)}


@tiny("vlm2vec_v2")
def write_vlm2vec(folder):
    return {"checkpoint": tiny_embedders.save_vlm2vec(folder)}


@tiny("sentence_transformers embedder")
def write_embedder(folder):
    return {"checkpoint": tiny_embedders.save_sentence_embedder(folder)}


@tiny("sentence_transformers reranker")
def write_reranker(folder):
    return {"checkpoint": tiny_embedders.save_sentence_reranker(folder)}


@version_case(HfEmbedder)
def hf_embedder(request):
    folder = reseeded(tiny_embedders.save_qwen3(Path("tiny")))
    stated = {
        "text_template": "{instruction} {caption}",
        "image_template": "<|image_pad|> {instruction}",
        "strip": True,
        "max_length": 64,
        "positions": "sequential",
        "resize": {"min_pixels": 8192, "max_pixels": 10240},
    }
    return [scores(HfEmbedder(folder, **options)) for options in ({"instruction": "Be brief."}, stated)]


@version_case(SentenceTransformers)
def sentence_transformers(request):
    embedder = tiny_embedders.save_sentence_embedder(Path("embedder"))
    reseeded(embedder / "2_Dense")
    reranker = tiny_embedders.save_sentence_reranker(Path("reranker"))
    return [scores(SentenceTransformers(reseeded(folder))) for folder in (embedder, reranker)]
