"""BLIP."""

from vlbench.interfaces.model import DualEncoder
from vlbench.models import blip

from doubles.families import tiny, version_case
from doubles.outputs import reseeded, scores
from doubles.tiny_matchers import save_tiny


@tiny("blip")
def write(folder):
    return {"checkpoint": save_tiny("blip", folder)}


@version_case(blip.Blip)
def blip_head(request):
    folder = reseeded(save_tiny("blip", "blip"))
    return [scores(blip.Blip(folder, enc_token=flag)) for flag in (False, True)]


@version_case(blip._Cosine)
def blip_cosine(request):
    return scores(blip.Blip(reseeded(save_tiny("blip", "blip"))).retrieval_stages()[0], DualEncoder)


@version_case(blip._MatchLogit)
def blip_match_logit(request):
    return scores(blip.Blip(reseeded(save_tiny("blip", "blip"))).retrieval_stages()[1])
