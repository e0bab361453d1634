"""An embedder is never scored as the bare network that it is built on."""

import json
from pathlib import Path

import pytest
import transformers

import vlbench
from vlbench import UserError
from vlbench.models.common.fitting import refuse_misfit
from vlbench.weights import Checkpoint

from doubles.tiny_chat_models import save_tiny_model
from doubles.tiny_duals import save_dual, with_lora

PROMPTED = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}


def add_modules(folder, *kinds):
    Path(folder).mkdir(exist_ok=True)
    modules = [
        {"path": f"{n}_{kind}" if n else "", "type": f"sentence_transformers.models.{kind}"}
        for n, kind in enumerate(kinds)
    ]
    Path(folder, "modules.json").write_text(json.dumps(modules))


def assert_sent_to(fitting, name, folder):
    """The fingerprint is read before the cache, which may hold the bare network's scores."""
    with pytest.raises(UserError, match=f"Use model={fitting} model.checkpoint={folder}"):
        _ = vlbench.load_model(name, checkpoint=folder).fingerprint


def test_a_dual_encoder_is_refused_once_sentence_transformers_adds_to_it():
    save_dual("dual", "CLIP")
    add_modules("dual", "Transformer", "Normalize")
    assert vlbench.load_model("hf_dual", checkpoint="dual").fingerprint
    add_modules("dual", "Transformer", "Dense", "Normalize")
    assert_sent_to("sentence_transformers", "hf_dual", "dual")
    add_modules("dual", "Transformer")
    for settings in (PROMPTED, {"truncate_dim": 4}):
        Path("dual/config_sentence_transformers.json").write_text(json.dumps(settings))
        assert_sent_to("sentence_transformers", "hf_dual", "dual")


def test_every_wrapper_sends_such_a_folder_to_sentence_transformers():
    add_modules(save_tiny_model("llava", "chat"), "Transformer", "Pooling", "Normalize")
    add_modules("nested", "CLIPModel")
    for name in ("hf_dual", "hf_generative", "hf_embedder", "blind_lm", "blip", "blip2", "vilt"):
        for folder in ("chat", "nested"):
            assert_sent_to("sentence_transformers", name, folder)


def test_modules_that_have_lost_their_list_are_not_left_out():
    save_dual("dual", "CLIP")
    Path("dual/1_Dense").mkdir()
    for name, options in (("hf_dual", {}), ("sentence_transformers", {"pooling": "mean"})):
        with pytest.raises(UserError, match=r"has 1_Dense, but no modules\.json"):
            _ = vlbench.load_model(name, checkpoint="dual", **options).fingerprint


def add_pooling(folder, **config):
    Path(folder, "1_Pooling").mkdir(exist_ok=True)
    Path(folder, "1_Pooling/config.json").write_text(json.dumps(config))


def test_hf_embedder_takes_last_token_pooling_and_passes_over_nothing_else():
    add_modules(save_tiny_model("qwen2_vl", "chat"), "OwnNetwork", "Pooling", "Normalize")
    add_pooling("chat", pooling_mode_lasttoken=True, pooling_mode_mean_tokens=False)
    assert vlbench.load_model("gme", checkpoint="chat").fingerprint
    settings = Path("chat/config_sentence_transformers.json")
    settings.write_text(json.dumps(PROMPTED))
    assert vlbench.load_model("gme", checkpoint="chat").fingerprint
    for options in ({}, {"instruction": "Only captions get this."}):
        with pytest.raises(UserError, match=r"with a default prompt.*a template or an instruction"):
            _ = vlbench.load_model("hf_embedder", checkpoint="chat", **options).fingerprint
    settings.write_text(json.dumps({"truncate_dim": 8}))
    assert_sent_to("sentence_transformers", "gme", "chat")
    settings.unlink()
    add_pooling("chat", pooling_mode="lasttoken")
    add_modules("chat", "Transformer", "Pooling", "Dense")
    assert_sent_to("sentence_transformers", "gme", "chat")


@pytest.mark.parametrize("pooling", ["mean", "lasttoken"])
def test_hf_embedder_sends_an_embedder_of_text_to_sentence_transformers(pooling):
    transformers.BertConfig(architectures=["BertModel"]).save_pretrained("text")
    add_modules("text", "Transformer", "Pooling", "Normalize")
    add_pooling("text", pooling_mode=pooling)
    assert_sent_to("sentence_transformers", "hf_embedder", "text")


def test_a_chat_network_that_was_saved_as_an_embedder_is_sent_to_hf_embedder():
    save_tiny_model("qwen2_vl", "chat")
    network = transformers.AutoModel.from_pretrained("chat")
    network.save_pretrained("headless")
    with_lora(network, ["q_proj"], task_type="FEATURE_EXTRACTION").save_pretrained("adapter")
    for folder in ("headless", "adapter"):
        assert_sent_to("hf_embedder", "hf_generative", folder)


@pytest.mark.parametrize(
    ("name", "preset"), [("royokong/e5-v", "e5_v"), ("vlm2vec/vlm2vec-v2.0", "vlm2vec_v2")]
)
def test_a_published_embedder_with_a_chat_models_files_is_known_from_its_preset(name, preset):
    checkpoint = Checkpoint(name, "commit", "digest", frozenset())
    refuse_misfit(checkpoint, "hf_embedder")
    with pytest.raises(UserError, match=f"Use model={preset} "):
        refuse_misfit(checkpoint, "hf_generative")
