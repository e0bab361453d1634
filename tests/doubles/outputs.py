"""What a wrapper gives for fixed inputs, on weights that are the same under any torch.

The weights come from NumPy's frozen `RandomState`, by their names in the file.
"""

import zlib
from contextlib import closing
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from vlbench.engine.core import Engine
from vlbench.engine.matching import match, score_formula, score_kind
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.judge import Picture, Question
from vlbench.interfaces.model import Runtime

from doubles.judge_server import chose, scored, serving

CAPTIONS = ["a cat", "A Red bus, and two-dogs!", "café " + "a b " * 45]
CHOICES = {"first": "the first is better", "second": "the second is better"}


@cache
def noise():
    return np.random.RandomState(0).standard_normal(100_003).astype(np.float32)


def seeded(name, tensor):
    if not tensor.is_floating_point() or not tensor.ndim:
        return tensor
    values = np.resize(np.roll(noise(), zlib.crc32(name.encode()) % len(noise())), tensor.shape)
    if tensor.ndim > 1:
        return torch.from_numpy(values / np.float32((tensor.numel() / len(tensor)) ** 0.5))
    return torch.from_numpy(np.float32(0.1) * values + name.endswith("weight"))


def reseeded(folder):
    file = Path(folder, "model.safetensors")
    state = {name: seeded(name, tensor).clone() for name, tensor in load_file(file).items()}
    save_file(state, file, {"format": "pt"})
    return str(folder)


def photos():
    """Return a wide and a tall photo. The first has a patch of other noise."""
    random = np.random.RandomState(1)
    wide = np.kron(random.randint(20, 230, (3, 4, 3)), np.ones((32, 32, 1))) + random.randint(
        0, 4, (96, 128, 3)
    )
    wide[16:64, 24:72] += random.randint(-20, 20, (48, 48, 3))
    # Pillow 13 resizes a much taller image in another order than Pillow 12, which gives other pixels.
    tall = np.kron(random.randint(0, 256, (9, 8, 3)), np.ones((8, 8, 1)))
    for name, pixels in {"wide.png": wide, "tall.png": tall}.items():
        Image.fromarray(pixels.astype(np.uint8)).save(name)
    return [ImageRef("wide.png"), ImageRef("tall.png")]


def scores(model, capability=None):
    with closing(Engine(model, Runtime())) as engine:
        found = dict(match(engine, [(photo, CAPTIONS) for photo in photos()], capability))
        return {
            "scores": [[float(value) for value in found[index].values] for index in range(2)],
            "truncated": found[0].truncated,
            "kind": score_kind(model),
            "formula": score_formula(model),
        }


def detections(model, count=2):
    def run(images, _):
        answers = model.classify(images), model.tamper_scores(images), model.localise(images)
        return [
            [label, score, edit.text, *map(outline, (edit.mask, edit.objects))]
            for label, score, edit in zip(*answers, strict=True)
        ]

    def outline(values):
        if values is None:
            return None
        array = np.asarray(values, float)
        return [array.shape, [part.mean() for part in np.array_split(array.ravel(), 5)]]

    with closing(Engine(model, Runtime())) as engine:
        return sorted(engine.map_images(photos()[:count], run, "classify"))


def answers(judge):
    material = ("A method.", Picture(Path(photos()[1].path).read_bytes()))
    with closing(Engine(judge, Runtime())) as engine:
        questions = [Question(material, "Is it clear?", choices) for choices in (None, CHOICES)]
        found = [
            engine.call(lambda question=question: judge.answer(question), "answer") for question in questions
        ]
    return [
        {key: asdict(answer)[key] for key in ("value", "input_tokens", "probabilities")} for answer in found
    ]


def exchanges(cls):
    """Return what a served judge sends, less the photo, and what it makes of the replies."""
    with serving() as server:
        replies = [scored(0.25), chose("second")]
        server.play = lambda call: replies.pop(0)
        found = answers(cls("judge", server.url))
    for call in server.calls:
        call.parts[1] = [image.size for image in call.images]
    return {"answers": found, "requests": [call.body for call in server.calls]}
