import numpy as np
import pytest
from PIL import Image

from vlbench.interfaces.detector import REAL, TAMPERED
from vlbench.models.noise import Noise

from doubles.forgeries import box

REGION = box(64, 96, 160, 192, size=(320, 256)) > 0


def noisy(deviation):
    shading = np.linspace(80, 170, 320)
    pixels = shading + deviation * np.random.default_rng(0).normal(size=REGION.shape)
    return Image.fromarray(pixels.round().astype(np.uint8)).convert("RGB")


@pytest.mark.parametrize("inside", [0, 12])
def test_a_smoother_or_noisier_region_is_found(inside):
    image = noisy(np.where(REGION, inside, 4))
    assert Noise().classify([image, noisy(4)]) == [TAMPERED, REAL]
    [edit] = Noise().localise([image])
    found = edit.mask.repeat(8, 0).repeat(8, 1) > 0.5
    assert (found & REGION).sum() / (found | REGION).sum() > 0.8


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (64, 64)])
def test_a_flat_image_of_any_size_is_real(size):
    assert Noise().classify([Image.new("RGB", size, "white")]) == [REAL]
