"""model.mix_with and model.alpha, against files that were mixed by hand."""

import json
from pathlib import Path

import open_clip
import pytest
import torch
from safetensors.torch import save_file
from transformers import BertTokenizer

import vlbench
from vlbench import UserError
from vlbench.models.clip import Clip
from vlbench.models.common.built_in import probe_image

from doubles import runs, toys
from doubles.tiny_clips import config_of, save_clip
from doubles.tiny_duals import with_lora


def embeddings(ours):
    return torch.cat([ours.encode_images([probe_image()]), ours.encode_texts(["a red cup", "two dogs"])])


def mix_by_hand(base, tuned, alpha):
    base, tuned = torch.load(base), torch.load(tuned)
    torch.save({name: (1 - alpha) * base[name] + alpha * tuned[name] for name in base}, "by_hand.pt")
    return "by_hand.pt"


def publish(monkeypatch, arch, **facts):
    """Makes base.pt the tag `web`."""
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, arch, {"web": open_clip.pretrained._pcfg(**facts)})
    monkeypatch.setattr(open_clip, "download_pretrained", lambda config: "base.pt")


def write_folder(name, config, **preprocessing):
    Path(name).mkdir()
    save_file(torch.load("base.pt"), f"{name}/open_clip_model.safetensors")
    content = {"model_cfg": config, "preprocess_cfg": preprocessing}
    Path(name, "open_clip_config.json").write_text(json.dumps(content))
    return name


@pytest.fixture
def files():
    save_clip("tiny", "base.pt")
    save_clip("tiny", "tuned.pt", seed=1)


@pytest.mark.parametrize("arch", ["tiny", "tiny-resnet"])
def test_the_ends_are_the_two_models_and_the_rest_a_file_mixed_by_hand(arch):
    save_clip(arch, "base.pt")
    tuned, _ = save_clip(arch, "unused.pt", seed=1)
    tuned.train().encode_image(torch.randn(2, 3, 32, 32))  # Batch normalisation's statistics are mixed too.
    torch.save(tuned.state_dict(), "tuned.pt")
    for alpha in (0, 1, 0.5, 0.3):
        same = {0: "base.pt", 1: "tuned.pt"}.get(alpha) or mix_by_hand("base.pt", "tuned.pt", alpha)
        mixed = Clip(arch, "tuned.pt", mix_with="base.pt", alpha=alpha)
        assert torch.equal(embeddings(mixed), embeddings(Clip(arch, same)))


def test_the_base_may_be_a_tag_or_a_folder_and_the_tuned_model_too(files, monkeypatch):
    publish(monkeypatch, "tiny")
    expected = embeddings(Clip("tiny", mix_by_hand("base.pt", "tuned.pt", 0.25)))
    spelt_out = config_of("tiny") | {"quick_gelu": False, "custom_text": False}
    spelt_out["vision_cfg"] |= {"mlp_ratio": 4, "patch_dropout": 0.5}
    for base in ("web", write_folder("saved", spelt_out, mean=list(open_clip.OPENAI_DATASET_MEAN))):
        assert torch.equal(embeddings(Clip("tiny", "tuned.pt", mix_with=base, alpha=0.25)), expected)
        assert torch.equal(embeddings(Clip("tiny", base, mix_with="tuned.pt", alpha=0.75)), expected)


def test_an_adapter_is_merged_before_it_is_mixed():
    tuned = with_lora(save_clip("tiny", "base.pt")[0], ["c_fc", "token_embedding"])
    tuned.save_pretrained("adapter", save_embedding_layers=False)
    torch.save(tuned.state_dict(), "together.pt")
    torch.save(tuned.merge_and_unload().state_dict(), "merged.pt")
    expected = embeddings(Clip("tiny", mix_by_hand("base.pt", "merged.pt", 0.5)))
    for file in ("base.pt", "together.pt"):
        mixed = Clip("tiny", file, adapter="adapter", mix_with="base.pt", alpha=0.5)
        torch.testing.assert_close(embeddings(mixed), expected, atol=1e-6, rtol=1e-6)


def test_an_adapter_that_merging_would_bring_into_play_is_not_mixed():
    """timm's EVA reads the weight of its qkv, and never calls that layer."""
    vision = {"timm_model_name": "eva02_tiny_patch14_224", "image_size": 28, "timm_pool": "token"}
    config = config_of("tiny") | {"vision_cfg": vision}
    Path("eva.json").write_text(json.dumps(config))
    model = open_clip.CLIP(**config)
    torch.save(model.state_dict(), "base.pt")
    with_lora(model, ["qkv"]).save_pretrained("adapter")
    Clip("eva.json", "base.pt", adapter="adapter").load()
    with pytest.raises(UserError, match="merging it changes the model"):
        Clip("eva.json", "base.pt", adapter="adapter", mix_with="base.pt", alpha=1).load()


def test_folders_must_have_one_tokenizer(files):
    config = config_of("tiny")
    config["text_cfg"]["hf_tokenizer_name"] = "beside/the-weights"
    for name, words in {"one": "a red", "same": "a red", "other": "red a"}.items():
        ids = {word: number for number, word in enumerate(f"[PAD] [UNK] [CLS] [SEP] [MASK] {words}".split())}
        BertTokenizer(vocab=ids).save_pretrained(write_folder(name, config))
    Clip(None, "one", mix_with="same", alpha=0.5).load()
    with pytest.raises(UserError, match="the vocabulary's checksum"):
        Clip(None, "one", mix_with="other", alpha=0.5).load()
    BertTokenizer.from_pretrained("one", do_lower_case=False).save_pretrained("same")
    with pytest.raises(UserError, match="the tokens of 'A Red"):
        Clip(None, "one", mix_with="same", alpha=0.5).load()


def test_the_tuned_file_gives_the_labels_and_the_key_chooses_where_there_is_a_choice(files):
    base, tuned = torch.load("base.pt"), torch.load("tuned.pt")
    torch.save({"epoch": 3, "state_dict": base, "state_dict_ema": tuned}, "both.pt")
    torch.save({"epoch": 32, "seed": 5, "state_dict": base}, "start.pt")
    mixed = Clip("tiny", "both.pt", weights_key="ema", mix_with="start.pt", alpha=0.5)
    assert mixed.labels() == {"epoch": 3, "alpha": 0.5}
    assert torch.equal(embeddings(mixed), embeddings(Clip("tiny", mix_by_hand("base.pt", "tuned.pt", 0.5))))


def test_both_files_and_alpha_count_in_the_identity(files):
    def fingerprint(alpha=0.5, base="base.pt"):
        return Clip("tiny", "tuned.pt", mix_with=base, alpha=alpha).fingerprint

    Path("copy.pt").write_bytes(Path("base.pt").read_bytes())
    assert fingerprint() == fingerprint(base="copy.pt") and fingerprint(1) == fingerprint(1.0)
    seen = [Clip("tiny", "tuned.pt").fingerprint, fingerprint(), fingerprint(0.6)]
    for seed, file in enumerate(("base.pt", "tuned.pt"), 2):
        save_clip("tiny", file, seed)
        seen.append(fingerprint())
    assert len(set(seen)) == 5


def test_a_sweep_scores_each_alpha(files, cli):
    toys.write_pairs()
    common = ["model=clip", "model.arch=tiny", "dataset=custom", "dataset.path=pairs.csv", "num_samples=0"]
    common += ["report=false", "-m"]
    assert cli(*common, "model.pretrained=base.pt")[0] == 0
    assert cli(*common, "model.pretrained=tuned.pt", "model.mix_with=base.pt", "model.alpha=0,0.5")[0] == 0
    results = map(json.loads, map(Path.read_text, Path("output").glob("*/itc/pairs.json")))
    assert {result["run"]["labels"].get("alpha") for result in results} == {None, 0, 0.5}
    assert runs.records("clip_alpha-0") == runs.records("clip") != runs.records("clip_alpha-0.5")


def test_what_does_not_fit_is_refused(files, monkeypatch):
    def assert_refused(message, base, alpha=1):
        with pytest.raises(UserError, match=message):
            Clip("tiny", "tuned.pt", mix_with=base, alpha=alpha).load()

    state = torch.load("base.pt")
    torch.save(state | {"positional_embedding": torch.ones(40, 24)}, "short.pt")
    assert_refused(r"context_length \(77 in the tuned model, 40 in the base\)", "short.pt")
    torch.save(state | {"visual.proj": torch.ones(32, 8)}, "narrow.pt")
    assert_refused(r"narrow\.pt lacks, or has another shape for, visual\.proj", "narrow.pt")
    torch.save(save_clip("tiny-quickgelu", "unused.pt")[0], "whole.pt")
    assert_refused("trained with QuickGELU.*cannot be mixed", "whole.pt")
    assert_refused(r"activation \(GELU", write_folder("quick", config_of("tiny-quickgelu")))
    heads = config_of("tiny")
    heads["text_cfg"]["heads"] = 4
    assert_refused(r"text_cfg\.heads", write_folder("heads", heads))
    assert_refused("resize_mode", write_folder("squashed", config_of("tiny"), resize_mode="squash"))
    publish(monkeypatch, "tiny", quick_gelu=True)
    assert_refused("trained with QuickGELU", "web")
    publish(monkeypatch, "tiny", mean=(0.5,) * 3)
    open_clip.pretrained._PRETRAINED["tiny"]["usual"] = open_clip.pretrained._pcfg()
    assert_refused(r"differ in mean.*model\.tuned_from=web", "web")
    Clip("tiny", "tuned.pt", "web", mix_with="web", alpha=0.5).load()
    assert_refused(r"does not exist\. Check model\.mix_with", "absent.pt")
    assert_refused(r"needs model\.alpha", "base.pt", None)
    assert_refused(r"needs model\.mix_with", None, 0.5)
    for alpha in (-0.1, 50, float("nan"), True, "half"):
        assert_refused("Give a number from 0", "base.pt", alpha)


class Sharpened(Clip):
    """A user's class that is older than the option, and has an alpha of its own."""

    def __init__(self, arch, pretrained, tuned_from, adapter, weights_key, shortcuts, default_arch, alpha=7):
        self.alpha = alpha
        super().__init__(arch, pretrained)


def test_a_users_own_alpha_is_not_captured(files):
    options = {"_target_": f"{__name__}.Sharpened", "arch": "tiny", "pretrained": "tuned.pt"}
    assert vlbench.load_model("clip", **options).alpha == 7
    theirs = vlbench.load_model("clip", alpha="high", **options)
    theirs.load()
    theirs.alpha = 9
    assert theirs.holds_weights and theirs.labels() == {}


@pytest.mark.parametrize("sets_first", [False, True])
def test_a_users_own_mix_with_is_not_captured(files, sets_first):
    class Soup(Clip):
        def __init__(self):
            if not sets_first:
                super().__init__("tiny", "tuned.pt")
            self.mix_with, self.alpha = ["base.pt", "other.pt"], 0.5
            if sets_first:
                super().__init__("tiny", "tuned.pt")

    theirs = Soup()
    assert (theirs.mix_with, theirs.alpha, theirs.labels()) == (["base.pt", "other.pt"], 0.5, {})
    assert torch.equal(embeddings(theirs), embeddings(Clip("tiny", "tuned.pt")))
