"""A wrapper's own `heatmap`: where it is laid, and when it is not believed."""

import numpy as np
import pytest

import vlbench
from vlbench.interfaces.heatmap import Heatmap

from doubles.patch_readers import FITS, PatchEncoder, PatchScorer, marked, on_photo, peaks_in

SIZE = (300, 120)
PHOTO = marked(SIZE, (0, 0, 40, 40))
GRID = np.zeros((4, 4))
GRID[0, 2] = 1


class Own(PatchScorer):
    def __init__(self, answer=None):
        super().__init__(leak=0.1)
        self.answer = answer or Heatmap(GRID, "mine")

    def heatmap(self, image, margin):
        self.asked = margin
        return self.answer


class Cropping(Own):
    prepare_image = staticmethod(FITS["crop"])
    score, heatmap = Own.score, Own.heatmap


@pytest.mark.parametrize(("model", "fit"), [(Own, "stretch"), (Cropping, "crop")])
def test_a_grid_spans_what_prepare_image_keeps(model, fit):
    seen = vlbench.explain(model(), PHOTO, ["red", "blue"])
    assert seen.method == "mine"
    assert peaks_in(seen.heatmap, on_photo((2, 0, 3, 1), SIZE, fit, side=4))


def test_a_box_places_the_grid():
    seen = vlbench.explain(Own(Heatmap(np.ones((2, 2)), "mine", (-10, 20, 50, 60))), PHOTO, "red")
    expected = np.zeros(SIZE[::-1])
    expected[20:60, :50] = 1
    np.testing.assert_allclose(seen.heatmap, expected, rtol=0.01)


def test_the_first_caption_is_set_against_the_strongest_other():
    model = Own()
    vlbench.explain(model, PHOTO, ["red", "blue", "green"])
    assert (model.asked.texts, model.asked.weights) == (("red", "green"), (1, -1))
    vlbench.explain(model, PHOTO, ["blue"])
    assert (model.asked.texts, model.asked.weights) == (("blue",), (1,))


def test_a_dual_encoder_is_given_the_direction():
    class Directed(PatchEncoder):
        def heatmap(self, image, margin):
            return Heatmap(margin.direction[None], "direction")

    assert vlbench.explain(Directed(), PHOTO, ["red", "blue"]).placed.grid.tolist() == [[1, 0, -1]]


def test_identical_captions_have_an_empty_map():
    assert not vlbench.explain(Own(), PHOTO, ["red", "red"]).heatmap.any()


def test_a_map_is_not_inherited_past_a_change_of_the_scoring():
    class Rescored(Own):
        def score(self, images, texts):
            return super().score([image.rotate(180) for image in images], texts)

    class Renamed(Own):
        name = "other"

    patched = Own()
    patched.score = PatchScorer("crop").score
    methods = [vlbench.explain(model, PHOTO, "red").method for model in (Rescored(), patched, Renamed())]
    assert methods == ["occlusion", "occlusion", "mine"]


def test_a_map_of_another_margin_is_replaced_with_a_warning(caplog):
    red, blue = PatchScorer(leak=0.1).score([PHOTO], [["red", "blue"]])[0]
    assert (
        vlbench.explain(Own(Heatmap(GRID, "mine", margin=red - blue)), PHOTO, ["red", "blue"]).method
        == "mine"
    )
    assert not caplog.text
    wrong = Own(Heatmap(GRID, "mine", margin=red - blue + 0.01))
    assert vlbench.explain(wrong, PHOTO, ["red", "blue"]).method == "occlusion"
    assert "occlusion is used" in caplog.text


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([[1.0]], "must return vlbench.Heatmap"),
        (Heatmap(np.ones(16), "flat"), r"\[rows, columns\] of numbers, but gave shape \[16\]"),
        (Heatmap(np.full((2, 2), np.nan), "broken"), "NaN"),
        (Heatmap(GRID, "elsewhere", (400, 0, 500, 100)), "overlap the photo of 300 x 120"),
    ],
)
def test_a_wrong_answer_is_named(answer, message):
    with pytest.raises(vlbench.UserError, match=message):
        vlbench.explain(Own(answer), PHOTO, "red")
