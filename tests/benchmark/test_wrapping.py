import copy

import numpy as np
import open_clip
import peft
import pytest
import torch
import transformers
from PIL import Image
from torchvision import transforms

import vlbench
from vlbench.engine.core import Engine
from vlbench.engine.loader import PreparedImages
from vlbench.engine.matching import match
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Runtime
from vlbench.models.hf_dual import HfDual
from vlbench.wrapping import wrap

from doubles.families.hf_dual import write_flava
from doubles.tiny_clips import VARIANTS, save_clip
from doubles.tiny_matchers import MAX_TOKENS, PIECES, SMALL, bert_tokenizer

CAPTIONS = ["a cat", "Two dogs on a sofa", "a cat " * 60]
TOKENIZER = open_clip.SimpleTokenizer()
PATHS = ["0.png", "1.png", "2.png"]


@pytest.fixture(autouse=True)
def photos(empty_folder):
    for seed, (path, shape) in enumerate(zip(PATHS, [(40, 57), (81, 33), (20, 20)], strict=True)):
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)).save(path)


@pytest.fixture
def tiny():
    return save_clip("tiny", "tiny.pt")


def run(wrapper, kept=None, captions=CAPTIONS, **runtime):
    engine = Engine(wrapper, Runtime(**{"device": "auto"} | runtime), prepared=kept)
    try:
        answers = dict(match(engine, [(ImageRef(path), captions) for path in PATHS]))
    finally:
        engine.close()
    return [answers[index] for index in range(len(PATHS))]


def scores(*arguments, **options):
    return np.array([answer.values for answer in run(*arguments, **options)])


def cosines(images, texts):
    images, texts = (torch.nn.functional.normalize(side.double()) for side in (images, texts))
    return (images @ texts.T).numpy()


@torch.no_grad()
def plain(model, preprocess, captions=CAPTIONS, dtype=torch.float32):
    model = copy.deepcopy(model).eval()
    pixels = torch.stack([preprocess(Image.open(path)) for path in PATHS]).to(dtype)
    return cosines(model.encode_image(pixels), model.encode_text(TOKENIZER(captions)))


@pytest.mark.parametrize("arch", VARIANTS)
def test_open_clip_models_score_as_the_library_does(arch):
    model, preprocess = save_clip(arch, "tiny.pt")
    for captions in (CAPTIONS, CAPTIONS[:2]):
        found = scores(wrap(model.train(), preprocess, TOKENIZER), captions=captions)
        assert found == pytest.approx(plain(model, preprocess, captions), abs=1e-5)


def test_a_causal_tower_is_spared_the_padding_and_cut_captions_are_counted(tiny):
    lengths = []
    tiny[0].transformer.register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].shape[1]))
    run(wrap(*tiny, TOKENIZER), captions=["a cat"])
    assert lengths[-1] == 4
    assert run(wrap(*tiny, TOKENIZER), captions=["a " * 75, "a " * 76, "b"])[0].truncated == 1


def test_a_tower_that_only_looks_causal_gets_its_padding(tiny):
    tiny[0].attn_mask.zero_()
    found = scores(wrap(*tiny, TOKENIZER), captions=CAPTIONS[:2])
    assert found == pytest.approx(plain(*tiny, CAPTIONS[:2]), abs=1e-5)


def test_modes_gradients_and_statistics_are_left_alone_and_new_weights_are_scored():
    model, preprocess = save_clip("tiny-resnet", "tiny.pt")
    model.train().visual.layer1.eval().requires_grad_(False)
    model.text_projection.grad = torch.ones_like(model.text_projection)

    def state():
        modes = [module.training for module in model.modules()]
        flags = [(p.requires_grad, p.grad is None) for p in model.parameters()]
        return (
            modes,
            flags,
            [float(t.sum()) for t in model.state_dict().values()],
            torch.get_rng_state().tolist(),
        )

    wrapper, before = wrap(model, preprocess, TOKENIZER), state()
    first = scores(wrapper)
    assert state() == before
    assert (model.text_projection.grad == 1).all()
    model.text_projection.data.neg_()
    assert scores(wrapper) == pytest.approx(-first)


def test_weights_run_in_their_own_dtype_and_fp32_ones_can_be_autocast(tiny):
    model, preprocess = tiny
    seen = []
    model.visual.conv1.register_forward_hook(lambda *call: seen.append(call[2].dtype))
    run(wrap(model, preprocess, TOKENIZER), precision="bf16")
    wrapper = wrap(model.to(torch.bfloat16), preprocess, TOKENIZER)
    found = scores(wrapper)
    assert (seen, wrapper.runtime.precision) == ([torch.bfloat16] * 2, "bf16")
    assert found == pytest.approx(plain(model, preprocess, dtype=torch.bfloat16), abs=2e-2)


def test_compiled_models_are_not_compiled_again(tiny):
    def refuse(*_):
        raise AssertionError("compiled")

    model, preprocess = tiny
    expected = plain(model, preprocess)
    model.visual = torch.compile(model.visual, backend=refuse)
    model.transformer.compile(backend=refuse)
    found = scores(wrap(torch.compile(model, backend=refuse), preprocess, TOKENIZER))
    assert found == pytest.approx(expected, abs=1e-5)


def test_ddp_at_any_depth_never_runs_its_forward_pass(monkeypatch):
    model, preprocess = save_clip("tiny-resnet", "tiny.pt")
    expected, parallel = plain(model, preprocess), torch.nn.parallel.DistributedDataParallel
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        whole = parallel(copy.deepcopy(model))
        model.visual = parallel(model.visual)
        monkeypatch.setattr(parallel, "forward", lambda *_: pytest.fail("a collective would have started"))
        for shell in (whole, model):
            assert scores(wrap(shell.train(), preprocess, TOKENIZER)) == pytest.approx(expected, abs=1e-5)
        assert isinstance(model.visual, parallel)
    finally:
        torch.distributed.destroy_process_group()


def test_adapters_on_an_open_clip_model_count(tiny):
    model, preprocess = tiny
    base = plain(model, preprocess)
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules=["c_fc"], init_lora_weights=False))
    found = scores(wrap(adapted, preprocess, TOKENIZER))
    assert found == pytest.approx(plain(adapted, preprocess), abs=1e-5)
    assert np.abs(found - base).max() > 1e-3


def tiny_transformers(kind):
    torch.manual_seed(0)
    text = SMALL | {"vocab_size": len(PIECES), "max_position_embeddings": MAX_TOKENS, "eos_token_id": 3}
    vision = SMALL | {"image_size": 32, "patch_size": 16}
    config = getattr(transformers, f"{kind}Config")(
        text_config=text | {"bos_token_id": 2}, vision_config=vision
    )
    images = {
        "CLIP": lambda: transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32),
        "Siglip": lambda: transformers.SiglipImageProcessor(size={"height": 32, "width": 32}),
        "Siglip2": lambda: transformers.Siglip2ImageProcessorPil(max_num_patches=16),
    }[kind]()
    return getattr(transformers, f"{kind}Model")(config), images, bert_tokenizer()


@pytest.mark.parametrize("kind", ["CLIP", "Siglip", "Siglip2"])
def test_transformers_models_with_adapters_score_as_the_library_does(kind):
    model, images, tokenizer = tiny_transformers(kind)
    model = peft.get_peft_model(model, peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False))
    wrapper = wrap(model, images, tokenizer)
    assert (wrapper.shared_preprocessing().levels is None) == (kind == "Siglip2")
    pixels = images([Image.open(path) for path in PATHS], return_tensors="pt")
    for captions in (CAPTIONS, CAPTIONS[:2]):
        read = tokenizer(
            captions, padding="max_length", truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        mask = read["attention_mask"] if kind == "CLIP" else None
        with torch.no_grad():
            output = model.eval()(input_ids=read["input_ids"], attention_mask=mask, **pixels)
        answers = run(wrapper, captions=captions)
        expected = cosines(output.image_embeds, output.text_embeds)
        assert np.array([answer.values for answer in answers]) == pytest.approx(expected, abs=1e-5)
        assert answers[0].truncated == len(captions) - 2
    assert (wrapper.own_sigmoid() is None) == (kind == "CLIP")


def test_flava_is_scored_by_the_first_token_of_each_projection():
    folder = write_flava("flava")["checkpoint"]
    model = transformers.FlavaModel.from_pretrained(folder)
    images = transformers.FlavaImageProcessorPil.from_pretrained(folder)
    found = scores(wrap(model, images, bert_tokenizer()))
    np.testing.assert_allclose(found, scores(HfDual(folder)), rtol=0, atol=1e-5)


def test_a_processor_stands_for_both_of_its_parts():
    model, images, tokenizer = tiny_transformers("CLIP")
    whole = scores(wrap(model, transformers.CLIPProcessor(images, tokenizer)))
    assert (whole == scores(wrap(model, images, tokenizer))).all()


def test_prepared_images_are_kept_for_the_same_preprocessing_and_only_for_it(tiny, monkeypatch):
    from vlbench.data import images

    decoded, open_image = [], images.open_image
    monkeypatch.setattr(images, "open_image", lambda *args: decoded.append(args) or open_image(*args))
    model, preprocess = tiny
    kept = PreparedImages(1e9)

    def decodes(transform):
        decoded.clear()
        assert scores(wrap(model, transform, TOKENIZER), kept) == pytest.approx(
            plain(model, transform), abs=1e-5
        )
        return len(decoded)

    def own(image):
        return preprocess(image.rotate(angle))

    other_mean = transforms.Compose([*preprocess.transforms[:-1], transforms.Normalize(0.1, 0.9)])
    assert [decodes(step) for step in (preprocess, copy.deepcopy(preprocess), other_mean)] == [3, 0, 0]
    preprocess.transforms[0].size = 40
    assert decodes(preprocess) == 3
    Image.new("RGB", (9, 9), "red").save(PATHS[1])
    assert decodes(preprocess) == 1
    angle = 0
    assert [decodes(own), decodes(own)] == [3, 0]
    angle = 180
    assert decodes(own) == 3
    # These two differ on no probe.
    assert decodes(lambda image: preprocess(image)) == 3
    assert decodes(lambda image: preprocess(image.rotate(90 * (image.width == 20)))) == 3


def test_mistakes_are_named(tiny):
    model, preprocess = tiny
    flip = transforms.RandomHorizontalFlip()
    torch.manual_seed(0)
    mistakes = {
        "RandomResizedCrop": lambda: run(
            wrap(model, open_clip.image_transform(32, is_train=True), TOKENIZER)
        ),
        "is random": lambda: run(wrap(model, lambda image: preprocess(flip(image)), TOKENIZER)),
        "into a tensor": lambda: run(wrap(model, lambda image: image, TOKENIZER)),
        "its tokenizer": lambda: wrap(model, preprocess),
        "comes last": lambda: wrap(model, TOKENIZER, preprocess),
        r"Pass its \.net": lambda: wrap(torch.nn.ModuleDict({"net": model}), preprocess, TOKENIZER),
        "not a str": lambda: wrap("ViT-B-32", preprocess, TOKENIZER),
        "needs its processor": lambda: wrap(*tiny_transformers("CLIP")[:2]),
        "meta device": lambda: wrap(copy.deepcopy(model).to("meta"), preprocess, TOKENIZER),
        "are in bf16": lambda: run(wrap(model.bfloat16(), preprocess, TOKENIZER), precision="fp16"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(vlbench.UserError, match=message):
            mistake()
