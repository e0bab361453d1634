"""What a wrapper's author writes is called; what a built-in wrapper does serves only its own methods."""

from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import vlbench
from vlbench.engine.core import Engine
from vlbench.engine.matching import match
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Runtime, Tokens
from vlbench.interfaces.score import Score
from vlbench.models.clip import Clip

from doubles import toys
from doubles.tiny_clips import save_clip


@pytest.fixture(autouse=True)
def photo(empty_folder):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8))
    image.save("a.png")
    ImageOps.mirror(image).save("mirrored.png")


def answer(model, texts=("a cat", "A Cat"), path="a.png", cache_dir=None):
    with closing(Engine(model, Runtime(cache_dir=cache_dir), options={})) as engine:
        [(_, scores)] = match(engine, [(ImageRef(path), texts)])
    return scores


@pytest.mark.parametrize("base", [toys.Dual, toys.Pair])
@pytest.mark.parametrize("place", ["a base class", "a mixin", "the object"])
def test_a_prepare_image_that_the_user_wrote_is_called(base, place):
    class Mirroring:
        def prepare_image(self, image):
            return ImageOps.mirror(image)

    class Base(base):
        prepare_image = Mirroring.prepare_image

    parents = {"a base class": (Base,), "a mixin": (Mirroring, base)}

    class Mine(*parents.get(place, (base,))):
        def encode_images(self, images):
            return super().encode_images(images)

        def score(self, images, texts):
            return super().score(images, texts)

    model = Mine()
    if place == "the object":
        model.prepare_image = ImageOps.mirror
    assert answer(model).values == answer(base(), path="mirrored.png").values != answer(base()).values


def test_subclasses_of_a_built_in_wrapper_run_as_they_are_written():
    class Mirrors:
        def encode_images(self, images):
            return super().encode_images([ImageOps.mirror(image) for image in images])

    class Prepares(Clip):
        def prepare_image(self, image):
            return super().prepare_image(ImageOps.mirror(image))

    class Shouts(Clip):
        def encode_texts(self, texts):
            signs = torch.tensor([[1.0 if text.islower() else -1.0] for text in texts])
            return super().encode_texts(texts) * signs

    save_clip("tiny", "tiny.pt")
    expected = answer(Clip("tiny", "tiny.pt"), path="mirrored.png").values
    for cls in (type("Mirrored", (Mirrors, Clip), {}), Prepares):
        assert answer(cls("tiny", "tiny.pt")).values == pytest.approx(expected, abs=1e-6)
    shouted = answer(Shouts("tiny", "tiny.pt"), path="mirrored.png").values
    assert shouted == pytest.approx([expected[0], -expected[0]], abs=1e-6)


def test_inherited_tokens_count_cut_captions_but_merge_none_that_a_subclass_tells_apart(tmp_path):
    class Base(toys.Dual):
        def tokenize_texts(self, texts):
            return [Tokens((1,), truncated=True) for _ in texts]

    class Mine(Base):
        def encode_texts(self, texts):
            return super().encode_texts(texts)

    for _ in range(2):
        scores = answer(Mine("v1"), cache_dir=tmp_path)
        assert (scores.values, scores.truncated) == (answer(toys.Dual()).values, 2)
    assert len(set(answer(Base()).values)) == 1


def test_tokens_of_another_form_are_explained():
    model = toys.Dual()
    model.tokenize_texts = lambda texts: [[1]] * len(texts)
    with pytest.raises(vlbench.UserError, match="one Tokens for each caption"):
        answer(model)


class Detailed(toys.Pair):
    def score(self, images, texts):
        self.see(images[0])
        return [[Score(0.75, {"p_yes": float(t)}) if t[0].isalnum() else 0.5 for t in row] for row in texts]


def test_the_details_of_a_score_come_through_the_cache(tmp_path):
    for _ in range(2):
        scores = answer(Detailed("v1"), ["0.3", "-", "1e-9"], cache_dir=tmp_path)
        assert scores.values == [0.75, 0.5, 0.75]
        assert scores.details == [{"p_yes": 0.3}, {}, {"p_yes": 1e-9}]
    assert len(toys.calls("image")) == 1
    assert answer(toys.Pair()).details == ()
    with pytest.raises(vlbench.UserError, match="NaN or infinity"):
        answer(Detailed(), ["nan"])
