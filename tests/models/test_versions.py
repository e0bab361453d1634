"""A built-in wrapper whose outputs change must raise its `version`, or users' cached scores would be reused.

The weights come from NumPy's frozen `RandomState`, by their names in the file, so they are the same under any torch.
"""

import runpy
import zlib
from contextlib import closing
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from vlbench.engine.core import Engine
from vlbench.engine.matching import match, score_formula, score_kind
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.judge import Picture, Question
from vlbench.interfaces.model import DualEncoder, Model, PairScorer, Runtime
from vlbench.models import blip
from vlbench.models.albef import wrapper as albef
from vlbench.models.albef.network import ContrastiveNetwork, MatchingNetwork
from vlbench.models.api.gemini import Gemini
from vlbench.models.api.openai import OpenAI
from vlbench.models.blind_length import BlindLength
from vlbench.models.blind_lm import BlindLanguageModel
from vlbench.models.bridgetower import BridgeTower
from vlbench.models.clip import Clip
from vlbench.models.generative import Generative
from vlbench.models.hf_dual import HfDual
from vlbench.models.noise import Noise
from vlbench.models.pixar.detector import Pixar
from vlbench.models.predictions import Predictions
from vlbench.models.vilt import Vilt

from doubles import forgeries
from doubles.built_ins import SHARED_BASES, classes_of
from doubles.judge_server import chose, scored, serving
from doubles.tiny_chat_models import save_tiny_model
from doubles.tiny_clips import save_clip
from doubles.tiny_duals import save_dual
from doubles.tiny_matchers import LETTERS, PIECES, bert_tokenizer, save_tiny
from doubles.versions import assert_all_covered, hold_to_stored, register

STORED = Path(__file__).with_name("versions.json")
CAPTIONS = ["a cat", "A Red bus, and two-dogs!", "café " + "a b " * 45]
CHOICES = {"first": "the first is better", "second": "the second is better"}
CASES = {}
case = partial(register, CASES)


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


@pytest.fixture(scope="module")
def albef_files(tmp_path_factory):
    """ALBEF has one size only. Its layers share their tensors here, which keeps the file small."""
    folder, state, made = tmp_path_factory.mktemp("albef"), {}, {}
    with torch.device("meta"):
        shapes = MatchingNetwork(32).state_dict() | ContrastiveNetwork(32).state_dict()
    for name, tensor in shapes.items():
        role = "".join(letter for letter in name if not letter.isdigit()) + str(list(tensor.shape))
        if role not in made:
            made[role] = seeded(role.partition("[")[0], tensor)
        state[name] = made[role]
    torch.save({"model": state}, folder / "albef.pth")
    words = [f"[unused{number}]" for number in range(30522)]
    words[0], words[100:104] = "[PAD]", ["[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words[200:252] = [*LETTERS, *(f"##{letter}" for letter in LETTERS)]
    (folder / "vocab.txt").write_text("\n".join(words))
    yield {"checkpoint": folder / "albef.pth", "vocabulary": folder}
    (folder / "albef.pth").unlink()


@case(albef.Albef)
def albef_heads(request):
    files = request.getfixturevalue("albef_files")
    return [scores(albef.Albef(**files, head=head)) for head in ("itm", "itc")]


@case(albef._MatchLogit)
def albef_match_logit(request):
    return scores(albef.Albef(**request.getfixturevalue("albef_files")).retrieval_stages()[1])


@case(BlindLength)
def blind_length(request):
    return scores(BlindLength())


@case(BlindLanguageModel)
def blind_lm(request):
    config = transformers.GPT2Config(vocab_size=len(PIECES), n_embd=16, n_layer=2, n_head=2)
    tokenizer = bert_tokenizer()
    tokenizer.bos_token, tokenizer.model_max_length = "[CLS]", 40
    for part in (transformers.GPT2LMHeadModel(config), tokenizer):
        part.save_pretrained("lm")
    return scores(BlindLanguageModel(reseeded("lm")))


@case(blip.Blip)
def blip_head(request):
    folder = reseeded(save_tiny("blip", "blip"))
    return [scores(blip.Blip(folder, enc_token=flag)) for flag in (False, True)]


@case(blip._Cosine)
def blip_cosine(request):
    return scores(blip.Blip(reseeded(save_tiny("blip", "blip"))).retrieval_stages()[0], DualEncoder)


@case(blip._MatchLogit)
def blip_match_logit(request):
    return scores(blip.Blip(reseeded(save_tiny("blip", "blip"))).retrieval_stages()[1])


@case(BridgeTower)
def bridgetower(request):
    return scores(BridgeTower(reseeded(save_tiny("bridgetower", "tiny"))))


@case(Clip)
def clip(request):
    found = []
    for arch in ("tiny", "tiny-quickgelu", "tiny-custom"):
        network, _ = save_clip(arch, "unused.pt")
        torch.save(
            {name: seeded(name, tensor) for name, tensor in network.state_dict().items()}, f"{arch}.pt"
        )
        found.append(scores(Clip(arch, f"{arch}.pt")))
    return found


@case(Gemini)
def gemini(request):
    return exchanges(Gemini)


@case(Generative)
def generative(request):
    model = Generative(reseeded(save_tiny_model("llava", "chat")))
    return [scores(model, PairScorer), answers(model)]


@case(HfDual)
def hf_dual(request):
    for kind in ("Siglip", "CLIP"):
        save_dual(kind, kind)
    return [scores(HfDual(reseeded(kind))) for kind in ("Siglip", "CLIP")]


@case(Noise)
def noise_detector(request):
    return detections(Noise())


@case(OpenAI)
def openai(request):
    return exchanges(OpenAI)


@case(Pixar)
def pixar(request):
    reference = request.getfixturevalue("shared") / "reference/checkpoints"
    runpy.run_path(str(reference / "make_checkpoint.py"))["build"](
        reference / "pixar/manifest.json", 0, Path()
    )
    return detections(Pixar("./model", "./clip", max_new_tokens=4), count=1)


@case(Predictions)
def predictions(request):
    forgeries.save("masks/wide.png", forgeries.box())
    forgeries.save("masks/tall.png", forgeries.box() // 4)
    forgeries.save("saved/mask.png", forgeries.box())
    edit = {"mask": "mask.png", "objects": [0.25] * 81, "text": "A cat.", "score": 0.75}
    forgeries.write_predictions(
        [{"image": "wide.png", "label": 2, **edit}, {"image": "tall.png", "label": "real"}]
    )
    return [detections(Predictions(path)) for path in ("saved", "masks")]


@case(Vilt)
def vilt(request):
    return scores(Vilt(reseeded(save_tiny("vilt", "tiny"))))


def test_every_wrapper_has_a_case():
    classes = [cls for cls in classes_of(Model, "vlbench.models") if cls.__name__ not in SHARED_BASES]
    assert_all_covered(CASES, classes, STORED)


@pytest.mark.parametrize("name", CASES)
def test_the_outputs_are_those_of_the_version(name, request):
    cls, compute = CASES[name]
    hold_to_stored(STORED, name, cls, compute(request))
