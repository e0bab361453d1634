import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.ndimage import map_coordinates

from vlbench import UserError
from vlbench.explaining.geometry import input_box, spread

from doubles.patch_readers import FITS, seen_box

LAYOUTS = {
    "pillow": lambda image: image,
    "bytes": np.asarray,
    "normalised": lambda image: ((np.asarray(image) / 255 - (0.4, 0.5, 0.6)) / 0.27).transpose(2, 0, 1),
    "grey negative": lambda image: -np.asarray(image.convert("L"), float),
}
SIDES = st.integers(40, 900)


@given(SIDES, SIDES, st.sampled_from(sorted(FITS)), st.sampled_from(sorted(LAYOUTS)))
def test_the_input_is_found_to_one_of_its_pixels(width, height, fit, layout):
    expected = seen_box((width, height), fit)
    found = input_box(lambda image: LAYOUTS[layout](FITS[fit](image, 224)), (width, height))
    # Padding is rounded to whole pixels of the input, on both sides.
    pixel = max(expected[2] - expected[0], expected[3] - expected[1]) / 224
    slack = 1.5 * pixel * (max(width, height) / min(width, height) if fit == "pad" else 1)
    assert found == pytest.approx(expected, abs=max(1, slack))


@pytest.mark.parametrize("size", [(4000, 40), (30, 3000), (1, 1), (3, 2), (8, 6), (100, 1)])
@pytest.mark.parametrize("fit", ["stretch", "crop"])
def test_slivers_and_specks(size, fit):
    assert input_box(FITS[fit], size) == pytest.approx(seen_box(size, fit), abs=0.6)


def test_a_crop_off_the_centre():
    found = input_box(lambda image: image.crop((300, 20, 420, 220)).resize((32, 32)), (640, 480))
    assert found == pytest.approx((300, 20, 420, 220), abs=1)


@pytest.mark.parametrize(
    "prepare",
    [
        ImageOps.mirror,
        lambda image: image.transpose(Image.Transpose.TRANSPOSE),
        lambda image: {"pixels": image},
        lambda image: np.asarray(image).reshape(-1, 48),
        lambda image: np.zeros((3, 8, 8)),
        lambda image: np.tile(image, (2, 2, 1)),
    ],
)
def test_what_is_no_plain_picture_is_not_guessed_at(prepare):
    with pytest.raises(UserError, match="Give the Heatmap a box"):
        input_box(prepare, (64, 48))


@given(st.integers(1, 9), st.integers(1, 9), st.integers(-20, 20), st.integers(-20, 20))
def test_a_grid_is_spread_as_scipy_interpolates_it(rows, columns, left, top):
    grid = np.random.default_rng(0).normal(size=(rows, columns))
    y, x = np.mgrid[:50, :70] + 0.5
    places = [(y - top) / 40 * rows + 0.5, (x - left) / 60 * columns + 0.5]
    fading = np.outer(*(np.pad(np.ones(cells), 1, constant_values=0.99) for cells in grid.shape))
    inside = (left < x) & (x < left + 60) & (top < y) & (y < top + 40)
    expected = map_coordinates(np.pad(grid, 1, "edge") * fading, places, order=1) * inside
    np.testing.assert_allclose(spread(grid, (left, top, left + 60, top + 40), (70, 50)), expected, atol=1e-5)
