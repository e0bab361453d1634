"""Every built-in config that scores captions passes `vlbench check`.

It runs on its real weights where the tests can get them, and on seeded ones otherwise.
"""

import json
from pathlib import Path

import open_clip
import pytest
import torch
import transformers
import yaml
from safetensors.torch import save_file

from vlbench import DualEncoder, PairScorer
from vlbench.config import catalog
from vlbench.config.building import target_of

from doubles.tiny_chat_models import ARCHITECTURES, save_tiny_model
from doubles.tiny_matchers import MAX_TOKENS, PIECES, SMALL, bert_tokenizer

REAL = ("siglip", "siglip2", "smolvlm", "blind_length", "blind_lm")
CLIPS = ("clip", "clip_b16", "clip_l14", "clip_laion")
SEEDED = ("albef", "blip", "vilt", "bridgetower", "hf_dual", "hf_generative", *CLIPS)


def tiny_open_clip(folder):
    config = {
        "embed_dim": 16,
        "vision_cfg": {"image_size": 32, "patch_size": 16, "layers": 2, "width": 64},
        "text_cfg": {"layers": 2, "width": 16, "heads": 2},
    }
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return folder


def tiny_dual_encoder(folder):
    text = {"vocab_size": len(PIECES), "max_position_embeddings": MAX_TOKENS, "eos_token_id": 3}
    config = transformers.CLIPConfig(
        text_config=SMALL | text, vision_config=SMALL | {"image_size": 32, "patch_size": 16}
    )
    images = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    for part in (transformers.CLIPModel(config), images, bert_tokenizer()):
        part.save_pretrained(folder)
    return folder


@pytest.fixture
def seeded_weights(request, tmp_path):
    """The overrides that give a config seeded weights."""

    def overrides(name):
        torch.manual_seed(0)
        if name in CLIPS:
            return [f"model.pretrained={tiny_open_clip(tmp_path)}"]
        if name == "albef":
            path = request.getfixturevalue("albef_checkpoint")("pretrain")
            return [f"model.checkpoint={path}", "model.image_size=32"]
        if name == "hf_dual":
            return [f"model.checkpoint={tiny_dual_encoder(tmp_path)}"]
        if name == "hf_generative":
            return [f"model.checkpoint={save_tiny_model(next(iter(ARCHITECTURES)), tmp_path)}"]
        return [f"model.checkpoint={request.getfixturevalue('tiny_matcher')(name)}"]

    return overrides


def wrapper_class(name):
    config = yaml.safe_load(catalog.entries("model")[name].read_text(encoding="utf-8"))
    return target_of("model", config) if "_target_" in config else wrapper_class(config["defaults"][0])


def test_every_config_that_scores_captions_is_covered():
    names = [
        name for name in catalog.entries("model") if issubclass(wrapper_class(name), PairScorer | DualEncoder)
    ]
    assert sorted(names) == sorted(REAL + SEEDED)


# SigLIP 2 shares SigLIP's wrapper, and test_hf_dual.py holds its real weights to the library.
@pytest.mark.parametrize(
    "case", [*(name for name in REAL if name != "siglip2"), *SEEDED, "albef model.head=itc", "noise"]
)
def test_a_built_in_wrapper_passes_its_checks(case, cli, seeded_weights):
    name, *options = case.split()
    code, out, err = cli("check", name, *options, *(seeded_weights(name) if name in SEEDED else ()))
    assert code == 0, out + err
    assert "ok       independence from batch mates" in out


def test_the_table_of_models_names_every_config_and_option():
    page = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")
    for name, path in catalog.entries("model").items():
        options = yaml.safe_load(path.read_text(encoding="utf-8")).keys() - {"_target_", "defaults", "name"}
        assert [word for word in (name, *options) if f"`{word}`" not in page] == []
