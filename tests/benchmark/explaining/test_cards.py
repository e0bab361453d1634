"""`vlbench.explain`'s result, and the panels that tasks put on their cards."""

import io
import random

import numpy as np
import pytest
from PIL import Image, ImageColor

import vlbench
from vlbench.engine.core import Engine
from vlbench.explaining.maps import PlacedMap
from vlbench.explaining.overlay import AGAINST, FOR, legend, overlay
from vlbench.explaining.panels import explained_panels
from vlbench.explaining.scoring import Scorer
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Runtime, Tokens

from doubles import runs, toys
from doubles.patch_readers import PATCH, PatchEncoder, PatchScorer, marked, on_photo, save_turned

SIZE = (600, 240)
PHOTO = marked(SIZE, on_photo(PATCH, SIZE, "stretch"))
# Machado, Oliveira and Fernandes (2009), at full severity.
COLOUR_BLINDNESS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("model", [toys.Dual, toys.Pair])
def test_the_scores_are_those_of_a_run(model):
    toys.write_pairs(images=2, rows_each=1)
    vlbench.evaluate(model(), dataset="pairs.csv", num_samples=0)
    record = runs.records(model.__name__)[1]
    seen = vlbench.explain(model(), record["img_path"], [record["pos_txt"], record["neg_txt"]])
    assert seen.scores == pytest.approx([record["pos_score"], record["neg_score"]], abs=1e-6)


def test_captions_that_are_read_alike_tie_and_those_cut_short_are_known():
    class ReadsOneWord(PatchScorer):
        def tokenize_texts(self, texts):
            return [Tokens((len(text.split()[0]),), " " in text) for text in texts]

    seen = vlbench.explain(ReadsOneWord(), PHOTO, ["red", "red blue"])
    assert (seen.scores[0], seen.truncated) == (seen.scores[1], [False, True])
    assert not seen.heatmap.any()


def test_a_notebook_shows_the_card_of_one_model_or_of_several():
    state = random.getstate()
    both = vlbench.explain([PatchScorer(), "blind_length"], PHOTO, ["red", "a blue"])
    assert [seen.method for seen in both] == ["occlusion", None]
    assert (both.heatmap.shape, both.heatmap[1].any()) == ((2, *SIZE[::-1]), False)
    for shown in (both, both[0]):
        assert Image.open(io.BytesIO(shown._repr_png_())).tobytes() == shown.card.tobytes()
    assert random.getstate() == state


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([], PHOTO, "red"), {}, "list of models is empty"),
        ((PatchScorer(), np.zeros((4, 4, 3)), "red"), {}, "is a ndarray"),
        ((PatchScorer(), PHOTO, [["red"]]), {}, "Caption 1"),
        ((PatchScorer(), PHOTO, None), {}, "Caption 1"),
        ((PatchScorer(), PHOTO, "red"), {"model.fit": "crop"}, "cannot be set on an object"),
        ((PatchScorer(), PHOTO, "red"), {"devise": "cpu"}, "device"),
    ],
)
def test_mistakes(arguments, options, message):
    with pytest.raises(vlbench.UserError, match=message):
        vlbench.explain(*arguments, **options)


def test_the_overlay_has_each_colour_in_its_place_and_dims_what_was_cropped():
    photo = Image.fromarray(np.tile(np.array([60, 200], np.uint8).repeat(10), (240, 30))).convert("RGB")
    placed = PlacedMap(np.array([[1.0, 0, 0, -1]]), (180, 0, 420, 240), "mine")
    picture = np.asarray(overlay(photo, placed), float)
    dark, light = picture[120, 5::20], picture[120, 15::20]
    assert dark[10, 2] - dark[10, 0] > 150
    assert dark[19, 0] - dark[19, 2] > 150
    assert np.ptp(dark[15]) == 0
    assert max(light[:9].max(), light[21:].max()) < dark[15].min()
    assert ((light - dark).mean(axis=1) > 8).all()  # The stripes show everywhere.
    assert legend(photo, placed, "the cat", "the dog").remark == "Method: mine. Dark: cropped away."


@pytest.mark.parametrize("kind", COLOUR_BLINDNESS)
def test_the_two_colours_stay_apart_for_colour_blind_readers(kind):
    from skimage.color import deltaE_ciede2000, rgb2lab

    colours = np.array([ImageColor.getrgb(colour) for colour in (FOR, AGAINST)]) / 255
    seen = np.clip(colours**2.2 @ np.transpose(COLOUR_BLINDNESS[kind]), 0, 1) ** (1 / 2.2)
    assert deltaE_ciede2000(*rgb2lab(seen)) > 40


def test_a_class_is_the_normalised_mean_of_its_prompts():
    scorer = Scorer(Engine(PatchEncoder(), Runtime()))
    margin = scorer.margin(["red", "green"], ["blue"])
    half = 0.5**0.5
    assert margin.direction == pytest.approx([half, half, -1])
    assert margin.weights == pytest.approx([half, half, -1])


@pytest.mark.parametrize("upright", [True, False])
def test_a_samples_map_lies_on_the_pixels_that_were_scored(upright):
    """A benchmark's photo is scored as it is stored, a user's as a viewer shows it, and some in a box."""
    canvas = Image.new("RGB", (700, 700))
    canvas.paste(PHOTO, (50, 30))
    stored = canvas if upright else canvas.transpose(Image.Transpose.ROTATE_270)
    ref = ImageRef(save_turned(stored, "photo.png"), box=(50, 30, 650, 270), upright=upright)
    photo, heat = explained_panels(Engine(PatchScorer(), Runtime()), ref, "red", "blue")
    assert photo.image.tobytes() == PHOTO.tobytes()
    pixels = np.asarray(heat.image, int)
    y, x = np.unravel_index((pixels[..., 2] - pixels[..., 0]).argmax(), SIZE[::-1])
    assert PHOTO.getpixel((int(x), int(y))) == (255, 0, 0)


def test_a_blind_model_has_no_map_and_needs_no_photo():
    [panel] = explained_panels(
        Engine(vlbench.load_model("blind_length"), Runtime()), ImageRef("absent"), "a", "b"
    )
    assert (panel.image, "reads no photos" in panel.title) == (None, True)
