"""BridgeTower."""

from vlbench.models.bridgetower import BridgeTower

from doubles.families import tiny, version_case
from doubles.outputs import reseeded, scores
from doubles.tiny_matchers import save_tiny


@tiny("bridgetower")
def write(folder):
    return {"checkpoint": save_tiny("bridgetower", folder)}


@version_case(BridgeTower)
def bridgetower(request):
    return scores(BridgeTower(reseeded(save_tiny("bridgetower", "tiny"))))
