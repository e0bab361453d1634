import shutil
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vlbench
from vlbench.engine import matching
from vlbench.engine.core import Engine
from vlbench.engine.matching import match
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Runtime, Tokens

from doubles import toys


@pytest.fixture
def refs():
    toys.write_pairs(images=6)
    return [ImageRef(f"{index}.png") for index in range(6)]


def scores(model, requests, batch_size=None, cache_dir=None):
    answers = dict(match(Engine(model, Runtime(cache_dir=cache_dir), batch_size, options={}), requests))
    return [getattr(answers[index], "values", answers[index]) for index in range(len(requests))]


@given(
    rows=st.lists(
        st.tuples(st.integers(0, 5), st.lists(st.sampled_from("abcdefghij"), min_size=1, max_size=3))
    ),
    batch_size=st.integers(1, 5),
    window=st.integers(1, 9),
)
def test_cosines_are_right_and_each_input_is_encoded_once(refs, monkeypatch, rows, batch_size, window):
    monkeypatch.setattr(matching, "_WINDOW", window)
    Path("calls.log").unlink(missing_ok=True)
    requests = [(refs[image], texts) for image, texts in rows]
    found = scores(toys.Dual(), requests, batch_size)
    for (ref, texts), values in zip(requests, found, strict=True):
        assert values == pytest.approx([toys.cosine(ref.path, text) for text in texts], abs=1e-12)
    assert len(toys.calls("image")) == len({image for image, _ in rows})
    assert len(toys.calls("text")) == len({text for _, texts in rows for text in texts})


def test_a_pair_scorer_sees_each_image_once_with_its_distinct_captions(refs):
    asked = []

    class Spy(toys.Pair):
        def score(self, images, texts):
            asked.extend(texts)
            return super().score(images, texts)

    shutil.copy("0.png", "copy.png")
    found = scores(Spy(), [(refs[0], "ab"), (refs[1], "ac"), (ImageRef("copy.png"), "bc")])
    assert asked == [["a", "b", "c"], ["a", "c"]]
    assert found[0][1] == found[2][0] != found[1][0]


def test_a_crop_is_another_image(refs):
    Image.effect_noise((20, 20), 50).save("noise.png")
    boxes = [None, (0, 0, 10, 10), (5, 5, 15, 15)]
    assert (
        len({row[0] for row in scores(toys.Dual(), [(ImageRef("noise.png", box), "a") for box in boxes])})
        == 3
    )


def test_captions_that_read_alike_tie_exactly_even_across_runs(refs, tmp_path):
    class Jittery(toys.Dual):
        def tokenize_texts(self, texts):
            return [Tokens(tuple(text.lower().encode()[:4]), len(text) > 4) for text in texts]

        def encode_texts(self, texts):
            return np.random.default_rng().normal(size=(len(texts), 8))

    [[first]] = scores(Jittery("v1"), [(refs[0], ["Cats"])], cache_dir=tmp_path)
    engine = Engine(Jittery("v1"), Runtime(cache_dir=tmp_path), options={})
    [(_, answer)] = match(engine, [(refs[0], ["cats", "CATS and more"])])
    assert (answer.values, answer.truncated) == ([first, first], 1)


@pytest.mark.parametrize("base", [toys.Dual, toys.Pair])
def test_a_batch_that_runs_out_of_memory_is_halved_with_the_same_scores(refs, base):
    held = []

    def refuse(count):
        assert not any(ref() is not None for ref in held), "a failed batch's tensors are still alive"
        if count > 2:
            tensor = torch.zeros(1)
            held.append(weakref.ref(tensor))
            raise torch.OutOfMemoryError("CUDA out of memory")

    class Small(base):
        def encode_images(self, images):
            refuse(len(images))
            return super().encode_images(images)

        def encode_texts(self, texts):
            refuse(len(texts))
            return super().encode_texts(texts)

        def score(self, images, texts):
            refuse(sum(map(len, texts)))
            return super().score(images, texts)

    requests = [(ref, list("abcde")) for ref in refs]
    assert scores(Small(), requests) == scores(base(), requests)
    assert held


def test_running_out_of_memory_on_one_input_is_explained(refs):
    class Huge(toys.Dual):
        def encode_images(self, images):
            raise MemoryError

    with pytest.raises(vlbench.UserError, match="out of memory on a single input"):
        scores(Huge(), [(ref, "a") for ref in refs])


@pytest.mark.parametrize(
    ("method", "output", "message"),
    [
        ("encode_images", lambda n: np.full((n, 8), np.nan), r"NaN or infinity for 0\.png"),
        ("encode_texts", lambda n: torch.full((n, 8), torch.inf), "NaN or infinity for the caption 'a'"),
        ("encode_images", lambda n: np.ones((n + 1, 8)), r"shape \[2, d\], but returned shape \[3, 8\]"),
        ("encode_texts", lambda n: np.ones((n, 3, 8)), "must return a tensor of shape"),
        ("encode_texts", lambda n: np.ones((n, 1)), "must have one width"),
        ("encode_images", lambda n: None, "returned a NoneType"),
        ("score", lambda n: [0.5] * n, "wrong shape for 0.png"),
        ("score", lambda n: [[0.5]] * n, "each of its 2 captions"),
        ("score", lambda n: [[0.5, 0.5]], "must return 2 lists"),
        ("score", lambda n: [["0.5", "0.5"]] * n, "wrong shape"),
        ("score", lambda n: [[0.5, float("nan")]] * n, "0.png with the caption 'b'"),
        ("score", lambda n: 1 / 0, r"Bad\.score raised ZeroDivisionError.*test_matching\.py, line"),
    ],
)
def test_bad_output_is_refused_by_name(refs, method, output, message):
    base = toys.Pair if method == "score" else toys.Dual
    bad = type("Bad", (base,), {method: lambda self, inputs, *_: output(len(inputs))})
    with pytest.raises(vlbench.UserError, match=message):
        scores(bad(), [(refs[0], "ab"), (refs[1], "ab")])


@pytest.mark.parametrize("model", [toys.Dual, toys.Pair])
def test_an_unreadable_image_fails_only_its_own_requests(refs, model):
    Path("1.png").write_bytes(b"not a picture")
    found = scores(model(), [(refs[0], "a"), (refs[1], "a"), (ImageRef("absent.png"), "a"), (refs[2], "a")])
    assert [isinstance(answer, ImageError) for answer in found] == [False, True, True, False]


@pytest.mark.parametrize("model", [toys.Dual, toys.Pair])
def test_the_cache_follows_the_fingerprint_and_the_content(refs, tmp_path, model):
    def images_encoded(fingerprint):
        Path("calls.log").unlink(missing_ok=True)
        found.append(scores(model(fingerprint), [(ref, "ab") for ref in refs], cache_dir=tmp_path))
        return len(toys.calls("image"))

    found = []
    assert [images_encoded("v1"), images_encoded("v1")] == [6, 0]
    assert toys.calls("load") == []
    assert found[0] == found[1]
    assert [images_encoded("v2"), images_encoded(None), images_encoded(None)] == [6, 6, 6]
    Image.new("RGB", (24, 16), "white").save("3.png")
    assert images_encoded("v1") == 1
    assert found[-1][3] != found[0][3]


def test_two_classes_with_one_fingerprint_do_not_share_scores(refs, tmp_path):
    class Flipped(toys.Dual):
        def encode_texts(self, texts):
            return -super().encode_texts(texts)

    one, other = (scores(cls("v1"), [(refs[0], "a")], cache_dir=tmp_path) for cls in (toys.Dual, Flipped))
    assert other == [[-one[0][0]]]


def test_a_module_is_scored_in_eval_mode_without_gradients_and_given_back_as_it_came(refs):
    class Training(toys.Dual):
        def __init__(self):
            super().__init__()
            self.dropout = torch.nn.Dropout(0.5)

        def encode_texts(self, texts):
            assert not torch.is_grad_enabled()
            return self.dropout(torch.tensor(super().encode_texts(texts)))

    model = Training()
    result = vlbench.evaluate(model, dataset=Path("pairs.csv"), num_samples=1)
    sample = result["sample_correct_outputs"][0]
    assert sample["pos_score"] == pytest.approx(toys.cosine(sample["img_path"], sample["pos_txt"]))
    assert model.dropout.training


def test_decoding_stays_a_bounded_way_ahead_of_the_model():
    toys.write_pairs(images=60)
    prepared, leads = [], []

    class Counting(toys.Pair):
        def prepare_image(self, image):
            prepared.append(None)
            return image

        def score(self, images, texts):
            leads.append(len(prepared) - self.images_seen)
            return super().score(images, texts)

    scores(Counting(delay=0.002), [(ImageRef(f"{index}.png"), "a") for index in range(60)], batch_size=4)
    assert max(leads) <= 8
