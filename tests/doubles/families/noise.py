"""The noise detector."""

from vlbench.models.noise import Noise

from doubles.families import tiny, version_case
from doubles.outputs import detections


@tiny("noise")
def without_weights(folder):
    return {}


@version_case(Noise)
def noise_detector(request):
    return detections(Noise())
