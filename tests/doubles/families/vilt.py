"""ViLT."""

from vlbench.models.vilt import Vilt

from doubles.families import tiny, version_case
from doubles.outputs import reseeded, scores
from doubles.tiny_matchers import save_tiny


@tiny("vilt")
def write(folder):
    return {"checkpoint": save_tiny("vilt", folder)}


@version_case(Vilt)
def vilt(request):
    return scores(Vilt(reseeded(save_tiny("vilt", "tiny"))))
