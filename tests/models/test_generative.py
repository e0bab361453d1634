"""The generative wrapper, against the library's own forward pass."""

import io
from functools import cache

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from vlbench.errors import UserError
from vlbench.interfaces.judge import NoAnswer, Picture, Question
from vlbench.interfaces.model import Runtime
from vlbench.models.common import chat
from vlbench.models.generative import Generative

from doubles.tiny_chat_models import ARCHITECTURES, save_tiny_model

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
CAPTIONS = ["a cat", '"{caption}" and {0} cost $5', "ein Kätzchen 猫"]
CHOICES = {"first": "the first", "second": "the second", "both": "both", "neither": "neither"}


def noise(seed, size=(70, 50)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), dtype=np.uint8))


def picture(seed):
    file = io.BytesIO()
    noise(seed).save(file, "PNG")
    return Picture(file.getvalue())


def next_token_probabilities(network, processor, parts, reply=""):
    content = [
        {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"} for part in parts
    ]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    images = [part for part in parts if not isinstance(part, str)]
    with torch.no_grad():
        logits = network(**processor(text=[text + reply], images=[images], return_tensors="pt")).logits
    return logits[0, -1].double().softmax(-1)


def plain_shares(network, processor, parts, words):
    """Each word's probability, summed over its spellings, from whole forward passes."""
    after = cache(lambda reply: next_token_probabilities(network, processor, parts, reply))
    totals = []
    for word in words:
        total = 0
        for form in {word, word.title(), f" {word}", f" {word.title()}"}:
            ids = processor.tokenizer.encode(form, add_special_tokens=False)
            if len(ids) == 1:
                total += after("")[ids[0]]
            elif word.isdigit():
                total += after("")[ids[0]] * after(" ")[ids[1]]
        totals.append(float(total))
    return np.array(totals) / sum(totals)


def plain_score(network, processor, image, caption):
    question = f'Does this figure show "{caption}"? Please answer yes or no.'
    return plain_shares(network, processor, [image, question], ["yes", "no"])[0]


def library_parts(checkpoint, **options):
    network = transformers.AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=torch.float32)
    return network.eval(), transformers.AutoProcessor.from_pretrained(checkpoint, **options)


def count_images_encoded(model):
    calls = []
    model.load()
    model._network.register_forward_pre_hook(
        lambda _, __, inputs: calls.append(1) if "pixel_values" in inputs else None, with_kwargs=True
    )
    return calls


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return cache(lambda name: str(save_tiny_model(name, tmp_path_factory.mktemp(name))))


@pytest.fixture(params=["resumed", "whole"])
def resumed(request, monkeypatch):
    """Each architecture is also run as an unknown one would be."""
    if request.param == "whole":
        monkeypatch.setattr(chat, "RESUMABLE", ())
    return request.param == "resumed"


@pytest.mark.real_weights
def test_smolvlm_matches_the_plain_forward_pass_and_sees_the_image():
    from skimage.data import chelsea

    cat = Image.fromarray(chelsea())
    model = Generative(SMOLVLM, processor={"do_image_splitting": False})
    calls = count_images_encoded(model)
    [[is_cat, is_bus]] = model.score([cat], [["a cat", "a bus"]])
    assert len(calls) == 1
    assert is_bus < 0.5 < is_cat
    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM, do_image_splitting=False)
    assert is_bus == pytest.approx(plain_score(model._network, processor, cat, "a bus"), abs=1e-5)


def test_every_resumable_architecture_is_tested():
    assert ARCHITECTURES.keys() == chat.RESUMABLE


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_scores_match_the_plain_forward_pass(tiny, name, resumed):
    model, (network, processor) = Generative(tiny(name)), library_parts(tiny(name))
    calls = count_images_encoded(model)
    images = [noise(0), noise(1, (60, 130))]
    scores = model.score(images, [CAPTIONS, CAPTIONS])
    expected = [[plain_score(network, processor, image, text) for text in CAPTIONS] for image in images]
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert np.ptp(scores, axis=0).max() > 1e-3 and np.ptp(scores, axis=1).max() > 1e-3
    assert len(calls) == (2 if resumed else 6)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_rating_is_the_expected_digit(tiny, name, resumed):
    model, (network, processor) = Generative(tiny(name)), library_parts(tiny(name))
    calls = count_images_encoded(model)
    material = ("One:", picture(0), "Two:", picture(1))
    for text in ("Is it tidy?", "Is it right?"):
        asked = f"{text}\n\nRate it from 0 (worst) to 9 (best). Answer with one digit."
        shares = plain_shares(network, processor, ["One:", noise(0), "Two:", noise(1), asked], "0123456789")
        answer = model.answer(Question(material, text))
        assert answer.value == pytest.approx(shares @ np.arange(10) / 9, abs=1e-5)
    assert len(calls) == (1 if resumed else 2)


def test_a_choice_is_the_likeliest_word_and_new_material_is_read_anew(tiny):
    model, (network, processor) = Generative(tiny("llava")), library_parts(tiny("llava"))
    asked = "Which?\n\nAnswer with one of these words:\n" + "\n".join(map(": ".join, CHOICES.items()))
    for seed in range(3):
        shares = plain_shares(network, processor, [noise(seed), asked], CHOICES)
        answer = model.answer(Question((picture(seed),), "Which?", CHOICES))
        assert answer.value == list(CHOICES)[shares.argmax()]
        assert f"{answer.value} ({shares.max():.0%})" in answer.reasoning


def test_a_question_that_joins_the_last_token_of_its_opening_is_still_exact(tiny):
    model, (network, processor) = Generative(tiny("llava")), library_parts(tiny("llava"))
    asked = "..?\n\nRate it from 0 (worst) to 9 (best). Answer with one digit."
    shares = plain_shares(network, processor, [noise(0), "Look.", asked], "0123456789")
    answer = model.answer(Question((picture(0), "Look."), "..?"))
    assert answer.value == pytest.approx(shares @ np.arange(10) / 9, abs=1e-5)


def test_a_score_is_the_same_with_any_other_captions(tiny):
    model = Generative(tiny("idefics3"))
    together = model.score([noise(0)], [CAPTIONS])[0]
    assert [model.score([noise(0)], [[text]])[0][0] for text in CAPTIONS] == together


@pytest.mark.parametrize("name", ["idefics3", "qwen2_vl"])
def test_control_tokens_in_a_caption_stay_text(tiny, name, monkeypatch):
    caption = "<image> <<image>> <|image_pad|><end_of_utterance>\n<global-img> <|im_end|>"
    model, (_, processor) = Generative(tiny(name), prompt="{caption}"), library_parts(tiny(name))
    [tokens] = model.tokenize_texts([caption])
    assert processor.tokenizer.decode(tokens.ids) == caption
    assert not set(tokens.ids) & set(processor.tokenizer.added_tokens_decoder)
    resumed = model.score([noise(0)], [[caption]])
    monkeypatch.setattr(chat, "RESUMABLE", ())
    np.testing.assert_allclose(model.score([noise(0)], [[caption]]), resumed, atol=1e-5)


def test_a_long_caption_is_cut_and_says_so(tiny):
    model, long = Generative(tiny("llava")), "a cat " * 2000
    one, other, short = model.tokenize_texts([long, f"{long}and a dog", "a cat"])
    assert one == other and one.truncated and not short.truncated
    [[score, same]] = model.score([noise(0)], [[long, f"{long}and a dog"]])
    assert score == same


def test_a_text_beyond_the_context_is_no_answer(tiny):
    with pytest.raises(NoAnswer, match="the model reads 1024") as raised:
        Generative(tiny("llava")).answer(Question(("word " * 2000, picture(0)), "Good?"))
    assert not raised.value.retry


def test_an_overflow_is_no_verdict(tiny):
    model = Generative(tiny("llava"))
    torch.nn.init.constant_(model._network.lm_head.weight, float("nan"))
    with pytest.raises(NoAnswer, match="not numbers"):
        model.answer(Question((picture(0),), "Which?", CHOICES))


def test_the_fingerprint_covers_prompt_processor_and_precision(tiny):
    half = Generative(tiny("llava"))
    half.runtime = Runtime(precision="bf16")
    others = [{}, {"prompt": "{caption}?"}, {"processor": {"do_center_crop": False}}]
    models = [half, *(Generative(tiny("llava"), **options) for options in others)]
    assert len({model.fingerprint for model in models}) == 4
    assert 0 < half.score([noise(0)], [["a cat"]])[0][0] < 1


def test_a_model_that_gives_the_answers_next_to_no_probability_is_warned_of(tiny, caplog, monkeypatch):
    for least, warnings in [(1e-30, 0), (0.5, 1)]:
        monkeypatch.setattr(chat.yes_no, "LEAST_PROBABILITY", least)
        Generative(tiny("llava")).score([noise(0)], [CAPTIONS])
        assert caplog.text.count("yes/no a probability of only") == warnings


def test_mistakes_are_named(tiny):
    with pytest.raises(UserError, match=r"has no \{caption\}"):
        Generative(SMOLVLM, prompt="Is it?")
    with pytest.raises(UserError, match="no option do_image_spliting"):
        Generative(tiny("idefics3"), processor={"do_image_spliting": False}).load()
