"""A folder is named by the files that are read: all of them, and no others."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

import pytest
import torch
import transformers

import vlbench
from vlbench.interfaces.model import Runtime
from vlbench.storage.cache import key_of
from vlbench.weights import find_checkpoint

from doubles import runs, toys
from doubles.tiny_clips import config_of, save_clip
from doubles.tiny_duals import save_dual

UNREAD = (
    "README.md", "train.log", "log.txt", "optimizer.pt", "scheduler.pt", "rng_state_0.pth", "training_args.bin",
    "trainer_state.json", "all_results.json", "events.out.tfevents.1", "run.sh", "tokenizer_training.log",
)  # fmt: skip
COMMAND = ("model=hf_dual", "model.checkpoint=A", *runs.PAIRS)


def write(files, folder="A"):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(content if isinstance(content, str) else json.dumps(content))


def digest():
    return find_checkpoint("./A", Runtime()).digest


def test_a_cell_stays_finished_when_a_trainer_adds_its_files(cli):
    save_dual("A")
    toys.write_pairs(images=2)
    assert cli(*COMMAND)[0] == 0
    before = runs.result("hf_dual")
    write(
        dict.fromkeys((*UNREAD, "pytorch_model.bin", "pytorch_model_fsdp.bin", "model_ema.safetensors"), "{}")
    )
    code, out, err = cli(*COMMAND)
    assert code == 0, err
    assert "finished earlier" in (out + err).lower()
    assert runs.result("hf_dual") == before


def test_an_unread_file_is_not_hashed(monkeypatch):
    write({"model.safetensors": "weights", "optimizer.pt": "moments"})
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(
        hashlib, "file_digest", lambda file, kind: hashed.append(file.name) or file_digest(file, kind)
    )
    digest()
    assert [Path(name).name for name in hashed] == ["model.safetensors"]


def test_an_open_clip_folder_keeps_its_oddly_named_weights_apart_from_the_trainers_files():
    write({"open_clip_config.json": {"model_cfg": config_of("tiny")}})
    save_clip("tiny", "A/epoch_3.pt")
    first = vlbench.load_model("clip", pretrained="./A").fingerprint
    write(dict.fromkeys(UNREAD, "{}"))
    assert vlbench.load_model("clip", pretrained="./A").fingerprint == first
    save_clip("tiny", "A/epoch_3.pt", seed=1)
    assert vlbench.load_model("clip", pretrained="./A").fingerprint != first


@pytest.mark.parametrize(
    ("name", "beside"),
    [
        ("part one.dat", {"model.safetensors.index.json": {"weight_map": {"w": "part one.dat"}}}),
        ("shards/1.bin", {"pytorch_model.bin.index.json": {"weight_map": {"w": "shards/1.bin"}}}),
        ("ema.safetensors", {"config.json": {"transformers_weights": "ema.safetensors"}}),
        (
            "pytorch_model.bin",
            {"config.json": {"transformers_weights": "pytorch_model.bin"}, "model.safetensors": ""},
        ),
        ("additional_chat_templates/default.jinja", {}),
        ("qformer_tokenizer/vocab.txt", {}),
    ],
)
def test_a_file_counts_wherever_the_loader_finds_it(name, beside):
    write(beside | {name: "one"})
    first = digest()
    write({name: "two"})
    assert digest() != first


def test_every_file_name_that_the_installed_transformers_knows_counts():
    library = Path(transformers.__file__).parent
    names = set()
    for file in library.glob("models/*/tokenization_*.py"):
        for table in re.findall(r"^VOCAB_FILES_NAMES = \{(.*?)\}", file.read_text("utf-8"), re.M | re.S):
            names.update(re.findall(r': "([\w.-]+)"', table))
    for file in ("utils/__init__.py", "utils/hub.py", "utils/peft_utils.py", "tokenization_utils_base.py"):
        names.update(
            re.findall(r'^\w+_(?:NAME|FILE) = "(\w+\.[\w.]+)"', (library / file).read_text("utf-8"), re.M)
        )
    assert len(names) > 35
    Path("A").mkdir()
    empty, ignored = digest(), []
    for name in names - {"modelcard.json"}:
        write({name: "{}"})
        if digest() == empty:
            ignored.append(name)
        Path("A", name).unlink()
    assert ignored == []


def test_a_wrapper_cannot_read_a_file_that_is_not_hashed():
    write({"config.json": {}, "head.pt": "weights"})
    with pytest.raises(LookupError, match=r"head\.pt is read but not hashed"):
        find_checkpoint("./A", Runtime()).file("head.pt")


@pytest.mark.parametrize("options", [(), ("model.shortcuts=false",)])
def test_a_result_that_names_the_folder_by_all_its_files_is_of_the_same_weights(cli, options):
    save_dual("A")
    write({"README.md": "A model.", "optimizer.pt": "moments"})
    torch.save({"seed": 1}, "A/training_args.bin")
    toys.write_pairs(images=2)
    assert cli(*COMMAND, *options)[0] == 0

    # Both releases computed this.
    files = sorted(Path("A").iterdir())
    folder = key_of(
        *(part for file in files for part in (file.name, hashlib.sha256(file.read_bytes()).digest()))
    )
    parts = ["transformers dual encoder", folder.hex(), *(["no shortcuts"] if options else [])]
    stored = runs.result("hf_dual")
    stored["run"]["fingerprint"] = key_of("fp32", json.dumps(parts)).hex()
    stored["run"]["identity"] = {key: value and "0" * 32 for key, value in stored["run"]["identity"].items()}
    Path("output/hf_dual/itc/pairs.json").write_text(json.dumps(stored))
    shutil.copytree("output", "released")

    write({"later.log": "step 2"})
    os.utime("A/later.log", (2**32, 2**32))
    code, _, err = cli(*COMMAND, *options)
    assert code == 0, err
    save_dual("A", seed=1)
    code, _, err = cli(*COMMAND, *options, "output_dir=released")
    assert code == 1 and "other weights" in err
