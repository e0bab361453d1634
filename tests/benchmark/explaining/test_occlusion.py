from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vlbench

from doubles.patch_readers import (
    PATCH,
    PatchEncoder,
    PatchScorer,
    marked,
    on_photo,
    peaks_in,
    save_turned,
    seen_box,
)

WIDE, TALL = (420, 150), (150, 330)


@pytest.mark.parametrize(
    ("size", "fit"),
    [(WIDE, "stretch"), (TALL, "stretch"), (WIDE, "crop"), (TALL, "crop"), ((200, 180), "pad")],
)
@pytest.mark.parametrize(("model", "leak"), [(PatchScorer, 0), (PatchScorer, 0.1), (PatchEncoder, 0.1)])
def test_the_map_peaks_on_the_patch_that_is_read(size, fit, model, leak):
    patch = on_photo(PATCH, size, fit)
    seen = vlbench.explain(model(fit, leak), marked(size, patch), ["red", "blue"])
    assert (seen.method, seen.heatmap.shape) == ("occlusion", size[::-1])
    assert peaks_in(seen.heatmap, patch)


@pytest.mark.parametrize("orientation", [3, 6, 8])
@pytest.mark.parametrize("given", [Path, Image.open])
def test_a_turned_photo_is_mapped_upright(orientation, given):
    patch = on_photo(PATCH, WIDE, "crop")
    file = save_turned(marked(WIDE, patch), "turned.jpg", orientation)
    seen = vlbench.explain(PatchScorer("crop", 0.1), given(file), ["red", "blue"])
    assert seen.heatmap.shape == WIDE[::-1]
    assert peaks_in(seen.heatmap, patch)


@pytest.mark.parametrize("size", [WIDE, TALL])
def test_a_crop_inside_the_wrapper_is_found_and_left_blank(size):
    seen = vlbench.explain(
        PatchEncoder("crop", 1), marked(size, on_photo(PATCH, size, "crop")), ["red", "blue"]
    )
    rows, columns = np.nonzero(seen.heatmap)
    found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    # The resampling filter reaches a few pixels past the crop.
    assert found == pytest.approx(seen_box(size, "crop"), abs=8)


def test_a_value_is_the_fall_of_the_score_when_that_part_is_grey():
    class Brightness(vlbench.PairScorer):
        uses_device = False

        def score(self, images, texts):
            return [[np.mean(image) / 255] for image in images]

    seen = vlbench.explain(Brightness(), Image.new("RGB", (70, 70), "white"), "bright")
    assert seen.scores == [1]
    assert seen.heatmap[35, 35] == pytest.approx(4 / 49 * (255 - 128) / 255)


@pytest.mark.parametrize("model", [PatchScorer, PatchEncoder])
def test_swapped_captions_give_the_opposite_map(model):
    photo = marked(WIDE, on_photo(PATCH, WIDE, "stretch"))
    one, other = (
        vlbench.explain(model(leak=0.1), photo, pair) for pair in (["red", "blue"], ["blue", "red"])
    )
    np.testing.assert_allclose(one.heatmap, -other.heatmap, atol=1e-7)


def test_scores_that_ignore_the_photo_give_an_empty_map_with_nothing_dimmed():
    class Deaf(PatchScorer):
        def colour(self, image):
            return [0.1, 0.2, 0.3]

    seen = vlbench.explain(Deaf(), Image.new("RGB", WIDE), ["red", "blue"])
    assert not seen.heatmap.any()
    assert seen.placed.box == (0, 0, *WIDE)


@pytest.mark.parametrize("size", [(1, 1), (2, 5), (900, 3)])
def test_specks_and_slivers(size):
    seen = vlbench.explain(PatchScorer(leak=1), Image.new("RGB", size, "red"), ["red", "blue"])
    assert seen.heatmap.shape == size[::-1]
    assert seen.heatmap.min() > 0
    assert seen.card.width == 1440


def test_a_wrapper_that_reads_files_is_given_the_hidden_photo():
    class Legacy:
        def predict(self, paths, texts, src_type):
            images = [Image.open(path).convert("RGB") for path in paths]
            return {"probs": [[0, p] for [p] in PatchScorer(leak=0.1).score(images, [[t] for t in texts])]}

    patch = on_photo(PATCH, (96, 64), "stretch")
    marked((96, 64), patch).save("photo.png")
    assert peaks_in(vlbench.explain(Legacy(), "photo.png", ["red", "blue"]).heatmap, patch)


def test_a_wrapper_that_shrinks_images_in_place_does_not_move_the_map():
    class Shrinking(PatchScorer):
        def prepare_image(self, image):
            image.thumbnail((100, 100))
            return image

    patch = on_photo(PATCH, WIDE, "stretch")
    photo = marked(WIDE, patch)
    assert peaks_in(vlbench.explain(Shrinking(leak=0.1), photo, ["red", "blue"]).heatmap, patch)
    assert photo.size == WIDE
