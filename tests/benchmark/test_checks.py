"""A sound wrapper passes, and each common fault fails the check that names it."""

import itertools
import math
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

from vlbench import Detector, DualEncoder, Edit, Judge, PairScorer, UserError
from vlbench.checks import check_model
from vlbench.config.building import as_model
from vlbench.engine.core import Engine
from vlbench.interfaces.judge import Answer, NoAnswer
from vlbench.interfaces.model import Model, Runtime, Tokens

CALLS = itertools.count()


def value(image, text):
    return zlib.crc32(repr((image.getpixel((0, 0)), text)).encode()) / 2**32


def table(images, texts, score=value):
    return [[score(image, text) for text in captions] for image, captions in zip(images, texts, strict=True)]


def scorer(score=table, **members):
    return type("Mine", (PairScorer,), {"score": staticmethod(score), **members})()


def each(score, **members):
    return scorer(lambda images, texts: table(images, texts, score), **members)


def colours(images):
    return torch.tensor([image.getpixel((0, 0)) for image in images], dtype=torch.float32)


def letters(texts):
    return torch.tensor([[text.count(letter) + 1.0 for letter in "ace"] for text in texts])


def encoder(images=colours, texts=letters):
    members = {"encode_images": staticmethod(images), "encode_texts": staticmethod(texts)}
    return type("Mine", (DualEncoder,), members)()


def legacy(score):
    class Old:
        def predict(self, image_paths, texts, src_type="local"):
            matches = [score(Image.open(path), text) for path, text in zip(image_paths, texts, strict=True)]
            return {"probs": [[1 - match, match] for match in matches]}

    return Old()


def detector(classify=lambda images: ["real"] * len(images), edit=lambda image, images: Edit(), **members):
    def localise(images):
        return [edit(image, images) for image in images]

    methods = {"classify": staticmethod(classify), "localise": staticmethod(localise)}
    return type("Mine", (Detector,), methods | members)()


def judge(answer):
    return type("Mine", (Judge,), {"answer": staticmethod(answer)})()


def fail(error):
    raise error


def findings(model, verdict="FAILED", **runtime):
    engine = Engine(as_model(model), Runtime(**runtime))
    return {finding.name: finding.detail for finding in check_model(engine) if finding.verdict == verdict}


SOUND = {
    "pair scorer": scorer(),
    "dual encoder": encoder(),
    "logits": each(lambda image, text: 50 * value(image, text) - 9, score_kind="logit"),
    "tiny probabilities": each(lambda image, text: 1e-9 * value(image, text)),
    "one image a call": scorer(lambda images, texts: table(images[:1], texts[:1]), default_batch_size=1),
    "prepared": each(lambda pixels, text: value(*pixels, text), prepare_image=lambda _, image: [image]),
    "blind": each(lambda _, text: 1 / len(text), needs_images=False),
    "legacy": legacy(value),
    "detector": detector(edit=lambda image, _: Edit(image.convert("L"), [0.5] * 81, "a cat")),
    "replay": detector(lambda _: fail(KeyError()), unmatched=lambda *_: []),
    "judge": judge(lambda question: Answer("yes" if question.choices else 0.5)),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_wrapper_passes(name):
    assert findings(SOUND[name]) == {}


SHAPES, MATES, ORDER = "shapes and finite values", "independence from batch mates", "independence from order"
ANSWERS = "labels, masks and objects"
FAULTS = {
    "no weights": (scorer(load=lambda _: fail(OSError("no file"))), "loading", "no file"),
    "fingerprint method": (scorer(fingerprint=lambda _: "v1"), "fingerprint", "string"),
    "description": (scorer(describe=lambda _: {"loss": math.nan}), "description", "JSON"),
    "flat list": (scorer(lambda *batch: list(itertools.chain(*table(*batch)))), SHAPES, "wrong shape"),
    "NaN": (each(lambda *_: math.nan), SHAPES, "NaN"),
    "raises": (each(lambda *_: 1 / 0), SHAPES, "ZeroDivisionError"),
    "exits": (each(lambda *_: fail(SystemExit(0))), SHAPES, "SystemExit"),
    "unpooled": (encoder(texts=lambda texts: letters(texts)[:, None]), SHAPES, "shape"),
    "two widths": (encoder(texts=lambda texts: letters(texts)[:, :2]), SHAPES, "one width"),
    "infinite": (encoder(images=lambda images: colours(images) / 0), SHAPES, "infinity"),
    "random": (each(lambda image, text: value(image, next(CALLS))), "repeatability", ".eval()"),
    "sorted": (scorer(lambda images, texts: table(images, [sorted(row) for row in texts])), ORDER, "undo"),
    "sorted texts": (encoder(texts=lambda texts: letters(sorted(texts, key=len))), ORDER, "undo"),
    "first image": (scorer(lambda images, texts: table(images[:1] * len(images), texts)), ORDER, "order"),
    "softmax": (scorer(lambda *batch: [torch.tensor(r).softmax(0) for r in table(*batch)]), MATES, "softmax"),
    "text padding": (
        encoder(texts=lambda texts: letters([text.ljust(max(map(len, texts)), "e") for text in texts])),
        MATES,
        "padding",
    ),
    "image padding": (
        encoder(lambda images: colours(images) + max(i.width for i in images)),
        MATES,
        "padding",
    ),
    "no image": (each(lambda _, text: 1 / len(text)), "the image matters", "needs_images"),
    "no caption": (encoder(texts=lambda texts: torch.ones(len(texts), 3)), "the caption matters", "tie"),
    "legacy constant": (legacy(lambda *_: 0.5), "the caption matters", "tie"),
    "no truncation": (
        each(lambda i, text: value(i, range(512)[len(text.split())])),
        "long captions",
        "truncate",
    ),
    "ASCII": (each(lambda image, text: value(image, text.encode("ascii"))), "non-ASCII captions", "Unicode"),
    "merged tokens": (
        scorer(tokenize_texts=lambda _, texts: [Tokens((1,))] * len(texts)),
        "tokens",
        "same ids",
    ),
    "bare ids": (scorer(tokenize_texts=lambda _, texts: [[1]] * len(texts)), "tokens", "one Tokens"),
    "logit": (each(lambda image, text: value(image, text) + 1), "probabilities", "score_kind"),
    "label": (detector(lambda images: ["fake"] * len(images)), ANSWERS, "fake"),
    "tamper NaN": (detector(tamper_scores=lambda _, images: [math.nan] * len(images)), ANSWERS, "finite"),
    "one label": (detector(lambda _: [0]), ANSWERS, "each image"),
    "mask logits": (detector(edit=lambda *_: Edit(torch.full((4, 4), -3.0))), ANSWERS, "probabilit"),
    "objects": (detector(edit=lambda *_: Edit(objects=[0.5])), ANSWERS, "81"),
    "label by place": (detector(lambda images: list(range(len(images)))), ORDER, "label"),
    "padded mask": (
        detector(edit=lambda _, images: Edit(np.zeros((4, max(i.width for i in images))))),
        MATES,
        "mask",
    ),
    "out of ten": (judge(lambda _: Answer(7)), "answers with a score", "0 to 1"),
    "other word": (judge(lambda _: Answer("dog")), "answers with a choice", "choices"),
    "no answer": (judge(lambda _: fail(NoAnswer("it timed out"))), "answers with a score", "timed out"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_and_explained(name):
    model, check, explanation = FAULTS[name]
    assert explanation in findings(model)[check]


@pytest.mark.parametrize("name", ["random", "NaN", "softmax", "no image", "ASCII", "no truncation"])
def test_one_fault_is_one_failure(name):
    model, check, _ = FAULTS[name]
    assert list(findings(model)) == [check]


def test_a_blind_model_is_not_said_to_see():
    assert "blind" in findings(SOUND["blind"], "skipped")["the image matters"]


def test_the_tolerance_follows_the_precision():
    model = scorer(
        lambda images, texts: [np.array(row) * (1 - 0.004 * len(row)) for row in table(images, texts)]
    )
    assert list(findings(model)) == [MATES]
    assert findings(model, precision="bf16") == {}


def test_a_fingerprint_hides_no_fault_and_nothing_is_cached(tmp_path):
    assert findings(scorer(fingerprint="v1"), cache_dir=tmp_path) == {}
    assert list(findings(each(lambda *_: math.nan, fingerprint="v1"), cache_dir=tmp_path)) == [SHAPES]
    assert not list(tmp_path.iterdir())


def test_a_model_without_a_capability_is_refused():
    with pytest.raises(UserError, match="no capability"):
        findings(Model())
