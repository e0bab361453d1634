"""The image-text-to-text models of transformers."""

from functools import partial

from vlbench.interfaces.model import PairScorer
from vlbench.models.generative import Generative

from doubles.families import tiny, version_case
from doubles.outputs import answers, reseeded, scores
from doubles.tiny_chat_models import ARCHITECTURES, save_tiny_model


def write(architecture, folder):
    return {"checkpoint": save_tiny_model(architecture, folder)}


for _architecture in ARCHITECTURES:
    tiny(f"hf_generative {_architecture}")(partial(write, _architecture))


@version_case(Generative)
def generative(request):
    model = Generative(reseeded(save_tiny_model("llava", "chat")))
    return [scores(model, PairScorer), answers(model)]
