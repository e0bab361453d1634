from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from vlbench.engine import embeddings
from vlbench.engine.core import Engine
from vlbench.engine.embeddings import embed_images, embed_texts
from vlbench.engine.matching import match
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Runtime, Tokens

from doubles import toys


def unit(data):
    return toys.vector(data) / np.linalg.norm(toys.vector(data))


@given(
    images=st.lists(st.integers(0, 6)),
    texts=st.lists(st.text("ab", max_size=3)),
    batch_size=st.integers(1, 4),
    window=st.integers(1, 9),
)
def test_vectors_are_right_and_each_input_is_encoded_once(monkeypatch, images, texts, batch_size, window):
    monkeypatch.setattr(embeddings, "_WINDOW", window)
    toys.write_pairs(images=6)
    Path("calls.log").unlink(missing_ok=True)
    engine = Engine(toys.Dual(), Runtime(), batch_size)
    found = list(embed_images(engine, [ImageRef(f"{image}.png") for image in images]))
    assert sorted(index for index, _ in found) == list(range(len(images)))
    for index, vector in found:
        if images[index] == 6:
            assert isinstance(vector, ImageError)
        else:
            assert vector.dtype == np.float32
            assert vector == pytest.approx(unit(Image.open(f"{images[index]}.png").tobytes()), abs=1e-6)
    vectors, truncated = embed_texts(engine, texts)
    assert (len(vectors), vectors.dtype, truncated) == (len(texts), np.float32, 0)
    for text, vector in zip(texts, vectors, strict=True):
        assert vector == pytest.approx(unit(text.encode()), abs=1e-6)
    assert (len(toys.calls("image")), len(toys.calls("text"))) == (len(set(images) - {6}), len(set(texts)))


def test_embeddings_and_caption_scores_share_one_cache(tmp_path):
    toys.write_pairs(images=1)
    list(
        match(Engine(toys.Dual("v1"), Runtime(cache_dir=tmp_path), options={}), [(ImageRef("0.png"), ["a"])])
    )
    engine = Engine(toys.Dual("v1"), Runtime(cache_dir=tmp_path), options={})
    [(_, image)] = embed_images(engine, [ImageRef("0.png")])
    assert embed_texts(engine, ["a"])[0] @ image == pytest.approx([toys.cosine("0.png", "a")], abs=1e-6)
    assert not engine.loaded


def test_texts_that_read_alike_get_one_vector_and_each_cut_one_is_counted():
    class Short(toys.Dual):
        def tokenize_texts(self, texts):
            return [Tokens(tuple(text.encode()[:3]), len(text) > 3) for text in texts]

    vectors, truncated = embed_texts(Engine(Short(), Runtime()), ["cats", "dog", "cat", "cats"])
    assert (vectors[0] == vectors[2]).all()
    assert (vectors[0] != vectors[1]).any()
    assert truncated == 2


def test_prompts_of_one_template_are_batched_together():
    templates = []

    class Spy(toys.Dual):
        def encode_texts(self, texts):
            templates.append({text.split()[1] for text in texts})
            return super().encode_texts(texts)

    prompts = [f"a {kind} of {name}" for name in range(16) for kind in ("photo", "model", "print")]
    embed_texts(Engine(Spy(), Runtime(), 4), prompts)
    assert [len(kinds) for kinds in templates] == [1] * 12


def test_a_wrapper_that_packs_its_captions_gets_them_in_alphabetical_order():
    model = toys.Dual()
    model.text_order = "alphabetical"
    embed_texts(Engine(model, Runtime(), 2), ["b", "a tiger shark", "c", "a tiger"])
    assert toys.calls("text") == ["text 'a tiger'", "text 'a tiger shark'", "text 'b'", "text 'c'"]
