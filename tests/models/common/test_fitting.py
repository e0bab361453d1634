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
    for settings in ({"prompts": {"query": "query: "}}, {"truncate_dim": 4}):
        Path("dual/config_sentence_transformers.json").write_text(json.dumps(settings))
        assert_sent_to("sentence_transformers", "hf_dual", "dual")


@pytest.mark.parametrize("name", ["hf_dual", "hf_generative", "blind_lm", "blip", "blip2", "vilt"])
def test_every_wrapper_sends_such_a_folder_to_sentence_transformers(name):
    add_modules(save_tiny_model("llava", "chat"), "Transformer", "Pooling", "Normalize")
    add_modules("nested", "CLIPModel")
    for folder in ("chat", "nested"):
        assert_sent_to("sentence_transformers", name, folder)


def test_a_chat_network_that_was_saved_as_an_embedder_is_sent_to_hf_embedder():
    save_tiny_model("qwen2_vl", "chat")
    network = transformers.AutoModel.from_pretrained("chat")
    network.save_pretrained("headless")
    with_lora(network, ["q_proj"], task_type="FEATURE_EXTRACTION").save_pretrained("adapter")
    for folder in ("headless", "adapter"):
        assert_sent_to("hf_embedder", "hf_generative", folder)


@pytest.mark.parametrize("name", ["royokong/e5-v", "VLM2Vec/VLM2Vec-V2.0"])
def test_a_published_embedder_with_a_chat_models_files_is_known_by_its_name(name):
    checkpoint = Checkpoint(name, "commit", "digest", frozenset())
    refuse_misfit(checkpoint, "hf_embedder")
    with pytest.raises(UserError, match="Use model=hf_embedder"):
        refuse_misfit(checkpoint, "hf_generative")
