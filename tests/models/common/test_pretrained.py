"""Adapters, and folders of weights alone, against the libraries' own forward passes."""

import json
import shutil
from pathlib import Path

import open_clip
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import vlbench
from vlbench import UserError
from vlbench.interfaces.model import Runtime
from vlbench.models.common.built_in import probe_image
from vlbench.models.generative import Generative
from vlbench.models.hf_dual import HfDual

from doubles.tiny_chat_models import save_tiny_model
from doubles.tiny_clips import save_clip
from doubles.tiny_duals import save_dual, with_lora
from doubles.tiny_embedders import rename_tensors
from doubles.tiny_matchers import MAX_TOKENS, bert_tokenizer

CAPTIONS = ["a cat", "a red bus"]


@torch.no_grad()
def assert_same(ours, network, base="base"):
    pixels = transformers.AutoImageProcessor.from_pretrained(base, backend="pil")(
        probe_image(), return_tensors="pt"
    )
    ids = bert_tokenizer()(
        CAPTIONS, padding="max_length", max_length=MAX_TOKENS, return_tensors="pt"
    ).input_ids
    expected = (
        network.get_image_features(**pixels).pooler_output,
        network.get_text_features(ids).pooler_output,
    )
    found = ours.encode_images([probe_image()]), ours.encode_texts(CAPTIONS)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-5)


def save_adapter(kind="Siglip", **options):
    save_dual("base", kind)
    tuned = with_lora(transformers.AutoModel.from_pretrained("base"), ["q_proj", "v_proj", "fc1"], **options)
    tuned.save_pretrained("adapter")
    return tuned


@pytest.mark.parametrize(
    ("kind", "options"),
    [("Siglip", {}), ("Siglip", {"use_dora": True}), ("CLIP", {"modules_to_save": ["text_projection"]})],
)
def test_an_adapter_gives_pefts_own_forward_pass(kind, options):
    tuned = save_adapter(kind, **options)
    ours = HfDual("adapter")
    assert_same(ours, tuned)
    assert ours.checkpoints() == {"adapter": None, "base": None}


def test_an_adapter_beside_its_base_or_added_in_memory_is_not_skipped():
    tuned = save_adapter()
    shutil.copytree("base", "both")
    shutil.copytree("adapter", "both", dirs_exist_ok=True)
    assert_same(HfDual("both"), tuned)
    live = HfDual("base")
    live.load()
    with_lora(live._network, ["q_proj", "v_proj", "fc1"])
    assert_same(live, tuned)


def test_the_fingerprint_of_an_adapter_covers_its_base():
    tuned = save_adapter()
    first = HfDual("adapter").fingerprint
    Path("base").rename("moved")
    with pytest.raises(UserError, match=r"its base model \S*base cannot be used.*model\.base"):
        HfDual("adapter", base="./base").load()
    assert HfDual("adapter", base="moved").fingerprint == first
    assert_same(HfDual("adapter", base="moved"), tuned, "moved")
    save_dual("base", seed=1)
    assert HfDual("adapter").fingerprint != first


def test_an_adapter_that_does_not_fit_whole_is_refused():
    save_adapter()
    tensors = load_file("adapter/adapter_model.safetensors")
    tensor = tensors.pop(name := min(tensors))
    for broken in (tensors, tensors | {name: tensor, name.replace("layers.", "layers.9"): tensor.clone()}):
        save_file(broken, "adapter/adapter_model.safetensors")
        with pytest.raises(UserError, match=r"(lacks|no place).*lora_"):
            HfDual("adapter").load()


def test_weights_alone_take_the_rest_from_their_base():
    save_dual("base")
    tuned = save_dual("whole", seed=1)
    tuned.save_pretrained("alone")
    with pytest.raises(UserError, match=r"Save the tokenizer beside the weights.*model\.base"):
        HfDual("alone").load()
    ours = HfDual("alone", base="base")
    assert_same(ours, tuned)
    assert ours.notes() == ["alone takes these from its base, base: tokenizer, image processor."]
    bert_tokenizer().save_pretrained("alone")
    with pytest.raises(UserError, match="has no image processor"):
        HfDual("alone").load()
    config = Path("alone/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"_name_or_path": "base"}))
    assert_same(HfDual("alone"), tuned)
    config.unlink()
    assert_same(HfDual("alone", base="base"), tuned)


def test_lost_weights_are_not_made_up_from_the_base():
    save_dual("base")
    save_dual("tuned", seed=1)
    Path("tuned/model.safetensors").unlink()
    with pytest.raises(UserError, match="tuned has no weights"):
        HfDual("tuned", base="base").load()


def test_a_chat_models_adapter_scores_as_its_merged_weights_do():
    base = str(save_tiny_model("llava", Path("base")))
    tuned = with_lora(transformers.AutoModelForImageTextToText.from_pretrained(base), ["q_proj", "down_proj"])
    tuned.save_pretrained("adapter")
    transformers.AutoTokenizer.from_pretrained(base).save_pretrained("adapter")
    tuned.merge_and_unload().save_pretrained("merged")
    models = Generative("adapter"), Generative("merged", base=base, shortcuts=False), Generative(base)
    ours, merged, untuned = (model.score([probe_image()], [CAPTIONS])[0] for model in models)
    assert ours == pytest.approx(merged, abs=1e-5)
    assert ours != pytest.approx(untuned, abs=1e-4)
    yes, no = ours[0].details["p_yes"], ours[0].details["p_no"]
    assert yes / (yes + no) == pytest.approx(ours[0])
    assert yes + no < 0.5, "a seeded model gives most of its probability to other words"


def test_a_trainers_checkpoint_states_its_step_and_seed():
    save_dual("checkpoint")
    transformers.TrainerState(epoch=1.5, global_step=300).save_to_json("checkpoint/trainer_state.json")
    torch.save(transformers.TrainingArguments("out", seed=7, use_cpu=True), "checkpoint/training_args.bin")
    assert HfDual("checkpoint").labels() == {"step": 300, "epoch": 1.5, "seed": 7}


def test_another_wrappers_checkpoint_is_sent_there(tiny_matcher):
    save_dual("dual")
    for name, checkpoint, fitting in [
        ("hf_generative", "dual", "hf_dual"),
        ("hf_dual", tiny_matcher("blip"), "blip"),
        ("hf_dual", "dual/model.safetensors", "clip"),
    ]:
        with pytest.raises(UserError, match=f"se model={fitting} "):
            vlbench.load_model(name, checkpoint=checkpoint).load()


@pytest.mark.parametrize(
    ("file", "remedy"),
    [
        ("zero_to_fp32.py", "zero_to_fp32.py"),
        ("pytorch_model_fsdp_0/__0_0.distcp", "accelerate merge-weights"),
    ],
)
def test_a_trainers_folder_of_shards_is_refused_with_the_way_to_merge_them(file, remedy):
    save_dual("checkpoint")
    Path("checkpoint/model.safetensors").unlink()
    Path("checkpoint", file).parent.mkdir(exist_ok=True)
    Path("checkpoint", file).touch()
    with pytest.raises(UserError, match=remedy):
        HfDual("checkpoint").load()


def save_trained_adapter(start):
    """Return the network as its training left it, which is the only judge of an adapter that changed its base."""
    save_dual("base")
    config = peft.LoraConfig(r=2, lora_alpha=6, target_modules=["q_proj", "fc1"], init_lora_weights=start)
    tuned = peft.get_peft_model(transformers.AutoModel.from_pretrained("base"), config).eval()
    for weight in tuned.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    tuned.save_pretrained("adapter")
    return tuned


@pytest.mark.parametrize("start", ["pissa", "olora", "gaussian", "orthogonal"])
def test_an_adapter_scores_as_it_did_in_training_however_it_began(start):
    tuned = save_trained_adapter(start)
    assert_same(HfDual("adapter"), tuned)
    assert_same(HfDual("adapter", mix_with="base", alpha=1), tuned)


def test_the_base_is_decomposed_before_it_is_rounded():
    tuned = save_trained_adapter("pissa")
    ours = HfDual("adapter")
    ours.runtime = Runtime("cpu", "bf16")
    torch.testing.assert_close(
        ours._network.state_dict(), tuned.get_base_model().bfloat16().state_dict(), atol=0, rtol=0
    )


@pytest.mark.parametrize("start", ["pissa_niter_4", "corda", "loftq", "lora_ga", "one of the future"])
def test_an_adapter_whose_base_cannot_be_made_again_is_refused_before_the_cache_is_read(start):
    save_trained_adapter("pissa")
    file = Path("adapter/adapter_config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"init_lora_weights": start}))
    with pytest.raises(UserError, match=f"init_lora_weights={start}.*merge_and_unload"):
        _ = HfDual("adapter").fingerprint


def test_an_adapter_does_not_hide_a_tensor_that_the_weights_beside_it_lack():
    tuned = save_trained_adapter("gaussian")
    shutil.copytree("adapter", "base", dirs_exist_ok=True)
    assert_same(HfDual("base"), tuned)
    rename_tensors(Path("base/model.safetensors"), lambda name: None if "fc2" in name else name)
    with pytest.raises(UserError, match=r"lacks.*fc2"):
        HfDual("base").load()


def test_weights_beside_an_adapter_that_changed_them_are_refused():
    save_trained_adapter("pissa")
    shutil.copytree("adapter", "base", dirs_exist_ok=True)
    with pytest.raises(UserError, match="the original or the changed ones"):
        HfDual("base").load()


@pytest.mark.parametrize("start", ["pissa", "pissa_niter_4", "olora"])
def test_a_clip_file_with_its_changed_base_needs_no_decomposition(start):
    network, _ = save_clip("tiny", "base.pt")
    config = peft.LoraConfig(r=2, lora_alpha=6, target_modules=["c_fc"], init_lora_weights=start)
    tuned = peft.get_peft_model(network, config).eval()
    tuned.save_pretrained("adapter")
    torch.save(tuned.state_dict(), "whole.pt")
    with torch.no_grad():
        expected = tuned.encode_text(open_clip.get_tokenizer("tiny")(CAPTIONS))
        found = vlbench.load_model(
            "clip", arch="tiny", pretrained="whole.pt", adapter="adapter"
        ).encode_texts(CAPTIONS)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-5)
