"""BLIP, ViLT and BridgeTower against the library's own forward pass, one pair at a time."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file, save_file

from vlbench.errors import ImageError, UserError
from vlbench.interfaces.model import Runtime
from vlbench.models.blip import Blip
from vlbench.models.bridgetower import BridgeTower
from vlbench.models.vilt import Vilt

from doubles.tiny_matchers import MAX_TOKENS, PIECES, save_tiny

WRAPPERS = {"blip": Blip, "vilt": Vilt, "bridgetower": BridgeTower}
HEADS = {"blip": "itm_head.weight", "vilt": "rank_output.weight", "bridgetower": "itm_score.fc.weight"}
each_model = pytest.mark.parametrize("name", WRAPPERS)


def noise(width, height):
    return Image.fromarray(
        np.random.default_rng(width * height).integers(0, 256, (height, width, 3), np.uint8)
    )


def library(name, folder, first_token=None):
    network = getattr(transformers, WRAPPERS[name].architecture).from_pretrained(folder).eval()
    processor = transformers.AutoProcessor.from_pretrained(folder, backend="pil")

    @torch.no_grad()
    def score(image, caption):
        inputs = processor(image, caption, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        if first_token is not None:
            inputs["input_ids"][0, 0] = first_token
        output = network(**inputs)
        if name == "vilt":
            return output.logits[0, 0].item()
        return (output.itm_score if name == "blip" else output.logits).softmax(dim=1)[0, 1].item()

    return score


def edited(source, folder, edit):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    tensors = load_file(source / "model.safetensors")
    edit(tensors)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def assert_agrees(wrapper, reference, images, texts):
    for image, captions, scores in zip(images, texts, wrapper.score(images, texts), strict=True):
        assert scores == pytest.approx([reference(image, caption) for caption in captions], abs=1e-5)


@each_model
def test_any_batch_scores_as_the_library_scores_each_pair(name, tiny_matcher):
    wrapper, reference = WRAPPERS[name](tiny_matcher(name)), library(name, tiny_matcher(name))
    sizes = st.tuples(st.integers(60, 150), st.integers(60, 150))
    captions = st.lists(st.text("ab cdé猫", min_size=1, max_size=60), max_size=6)

    @settings(max_examples=12)
    @given(st.lists(st.tuples(sizes, captions), min_size=1, max_size=3))
    def agrees(batch):
        assert_agrees(wrapper, reference, [noise(*size) for size, _ in batch], [texts for _, texts in batch])

    agrees()
    assert wrapper.notes() == []


@each_model
def test_captions_that_span_passes_and_tiny_images(name, tiny_matcher):
    wrapper = WRAPPERS[name](tiny_matcher(name))
    wrapper.pairs_per_image = 1
    texts = [["a", "a cat", "no dog " * 30], ["a cat", "blue"]]
    assert_agrees(wrapper, library(name, tiny_matcher(name)), [noise(3, 3), noise(90, 120)], texts)


def test_bridgetower_with_a_transform_per_layer(tmp_path):
    folder = save_tiny("bridgetower", tmp_path, share_cross_modal_transformer_layers=False)
    assert_agrees(BridgeTower(folder), library("bridgetower", folder), [noise(80, 70)], [["a", "a cat"]])


def test_vilt_reads_every_patch_where_its_config_would_sample_some(tmp_path, tiny_matcher):
    wrapper = Vilt(save_tiny("vilt", tmp_path, max_image_length=4))
    wrapper.load()
    state = torch.get_rng_state()
    scores = wrapper.score([noise(150, 90)], [["a cat"]])
    assert torch.equal(state, torch.get_rng_state())
    assert scores == Vilt(tiny_matcher("vilt")).score([noise(150, 90)], [["a cat"]])


def test_blip_with_the_first_token_of_its_training(tiny_matcher):
    folder = tiny_matcher("blip")
    wrapper = Blip(folder, enc_token=True)
    assert_agrees(wrapper, library("blip", folder, first_token=len(PIECES) + 1), [noise(50, 70)], [["a cat"]])
    assert wrapper.fingerprint != Blip(folder).fingerprint


def test_only_a_two_way_head_claims_a_probability():
    kinds = {name: wrapper.score_kind for name, wrapper in WRAPPERS.items()}
    assert kinds == {"blip": "probability", "vilt": "logit", "bridgetower": "probability"}


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("blip", "vision_model.embeddings.patch_embedding"),
        ("blip", "text_encoder.encoder.layer.1.crossattention.self.key"),
        ("vilt", "vilt.embeddings.patch_embeddings"),
        ("bridgetower", "bridgetower.vision_model.visual.embeddings"),
    ],
)
def test_an_image_is_encoded_once_for_all_its_captions(name, part, tiny_matcher):
    wrapper = WRAPPERS[name](tiny_matcher(name))
    seen = []
    wrapper._network.get_submodule(part).register_forward_hook(lambda _, __, output: seen.append(len(output)))
    wrapper.score([noise(70, 70), noise(80, 80)], [["a", "b", "c"], ["d", "e", "f"]])
    assert sum(seen) == 2


@each_model
def test_truncation_is_reported_from_the_first_token_that_does_not_fit(name, tiny_matcher):
    wrapper = WRAPPERS[name](tiny_matcher(name))
    fits, cut = wrapper.tokenize_texts(["a" * (MAX_TOKENS - 2), "a" * (MAX_TOKENS - 1)])
    assert (fits.truncated, cut.truncated, len(cut.ids)) == (False, True, MAX_TOKENS)
    assert fits.ids == cut.ids


@each_model
def test_a_head_that_would_be_random_is_refused(name, tiny_matcher, tmp_path):
    folder = edited(tiny_matcher(name), tmp_path, lambda tensors: tensors.pop(HEADS[name]))
    with pytest.raises(UserError, match=f"lacks.*{HEADS[name]}"):
        WRAPPERS[name](folder).load()


def test_the_heads_of_other_objectives_are_passed_over(tiny_matcher, tmp_path):
    extra = {key: torch.zeros(1) for key in ("mlm_score.bias", "itc_text_head.fc.bias", "logit_scale")}
    source = tiny_matcher("bridgetower")
    folder = edited(source, tmp_path, lambda tensors: tensors.update(extra))
    assert_agrees(BridgeTower(folder), library("bridgetower", source), [noise(70, 70)], [["a cat"]])
    assert BridgeTower(folder).fingerprint != BridgeTower(source).fingerprint


def test_a_checkpoint_of_another_architecture_is_refused(tiny_matcher):
    with pytest.raises(UserError, match="is a vilt model"):
        Blip(tiny_matcher("vilt")).load()


@each_model
def test_a_checkpoint_without_its_vocabulary_is_refused(name, tiny_matcher, tmp_path):
    shutil.copytree(
        tiny_matcher(name), tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*", "vocab*")
    )
    with pytest.raises(UserError, match="vocabulary"):
        WRAPPERS[name](tmp_path / "bare").load()


@pytest.mark.parametrize("name", ["vilt", "bridgetower"])
def test_a_strip_that_would_be_resized_to_nothing_is_an_image_error(name, tiny_matcher):
    with pytest.raises(ImageError, match="too thin"):
        WRAPPERS[name](tiny_matcher(name)).prepare_image(noise(900, 9))


@each_model
def test_half_precision_stays_close_and_has_its_own_fingerprint(name, tiny_matcher):
    exact, half = WRAPPERS[name](tiny_matcher(name)), WRAPPERS[name](tiny_matcher(name))
    half.runtime = Runtime(precision="bf16")
    batch = [noise(70, 90), noise(120, 80)], [["a", "a red cat"], ["a dog", "b"]]
    np.testing.assert_allclose(half.score(*batch), exact.score(*batch), atol=0.05)
    assert half.fingerprint != exact.fingerprint
