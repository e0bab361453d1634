"""A network that is spread over the CPU and the disk scores as it does in one piece."""

import gc
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import vlbench
from vlbench import UserError
from vlbench.interfaces.model import Runtime
from vlbench.models.common.built_in import probe_image
from vlbench.models.common.placement import is_spread
from vlbench.models.common.pretrained import Pretrained
from vlbench.models.hf_dual import HfDual

from doubles import runs, toys
from doubles.families import tiny_model, tiny_names, wrapper_class
from doubles.tiny_duals import save_dual, with_lora

NAMES = [name for name in tiny_names() if issubclass(wrapper_class(name.split()[0]), Pretrained)]
CAPTIONS = ["a cat", "a red bus and two dogs"]


@torch.no_grad()
def outputs(model):
    model.load()
    images = [probe_image(), probe_image(70, 90)]
    if isinstance(model, vlbench.PairScorer):
        return np.array(model.score(images, [CAPTIONS] * 2))
    return torch.cat([model.encode_images(images), model.encode_texts(CAPTIONS)]).float().numpy()


def offloaded(model):
    return {name.split(".")[0] for name, weight in model._network.named_parameters() if weight.is_meta}


@pytest.mark.parametrize("name", NAMES)
def test_every_wrapper_scores_alike_from_the_disk(name, tmp_path):
    with tiny_model(name, tmp_path) as options:
        whole, spread = (
            vlbench.load_model(name.split()[0], **options, **more) for more in ({}, {"device_map": "disk"})
        )
        np.testing.assert_allclose(outputs(spread), outputs(whole), atol=2e-6, rtol=0)
    assert offloaded(spread) and not offloaded(whole)
    assert spread.notes() == whole.notes()
    assert spread.fingerprint == whole.fingerprint


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(
    ("device_map", "on_disk"),
    [
        ("auto", set()),
        ("cpu", set()),
        ({"vision_model": "disk"}, {"vision_model"}),
        ({"": "disk", "text_model": "cpu"}, {"vision_model"}),
        ({"text_model.encoder.layers.1": "disk", "logit_scale": "disk"}, {"text_model"}),
    ],
)
def test_any_map_gives_identical_embeddings(device_map, on_disk, precision):
    save_dual("tiny")
    whole, spread = HfDual("tiny", shortcuts=False), HfDual("tiny", shortcuts=False, device_map=device_map)
    whole.runtime = spread.runtime = Runtime("cpu", precision)
    np.testing.assert_array_equal(outputs(spread), outputs(whole))
    assert offloaded(spread) == on_disk
    assert spread.own_sigmoid() == whole.own_sigmoid()


def test_auto_offloads_what_does_not_fit(monkeypatch):
    save_dual("tiny")
    monkeypatch.setattr("accelerate.utils.get_max_memory", lambda: {"cpu": 90_000})
    spread = HfDual("tiny", shortcuts=False, device_map="auto")
    np.testing.assert_array_equal(outputs(spread), outputs(HfDual("tiny", shortcuts=False)))
    assert offloaded(spread)


@pytest.mark.parametrize("options", [{}, {"use_dora": True}, {"modules_to_save": ["text_projection"]}])
def test_an_adapter_goes_with_its_layers(options):
    save_dual("base", "CLIP")
    with_lora(transformers.AutoModel.from_pretrained("base"), ["q_proj", "fc1"], **options).save_pretrained(
        "lora"
    )
    spread = outputs(HfDual("lora", device_map="disk"))
    np.testing.assert_array_equal(spread, outputs(HfDual("lora")))
    assert not np.allclose(spread, outputs(HfDual("base")), atol=1e-3)


def test_the_weights_outlast_their_file_and_their_copy_does_not_outlast_them(monkeypatch, tmp_path):
    save_dual("tiny")
    save_dual("other", seed=1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = HfDual("tiny", device_map={"vision_model": "disk"})
    before = outputs(model)
    with Path("tiny/model.safetensors").open("r+b") as file:
        file.write(Path("other/model.safetensors").read_bytes())
    np.testing.assert_array_equal(outputs(model), before)
    assert list(tmp_path.glob("vlbench-offload-*/*"))
    del model
    gc.collect()
    assert not list(tmp_path.glob("vlbench-offload-*"))


def test_a_command_draws_its_maps_and_is_finished_under_another_device_map(cli):
    toys.write_pairs(images=2, rows_each=1)
    save_dual("tiny")
    command = [
        "model=hf_dual",
        "model.checkpoint=tiny",
        "dataset=custom",
        "dataset.path=pairs.csv",
        "report=false",
    ]
    code, out, err = cli(*command, "model.device_map={vision_model:disk}", "explain=true", "num_samples=1")
    assert code == 0, out + err
    first = runs.result("hf_dual")["run"]["identity"]
    assert cli(*command, "+model.device_map=auto", "num_samples=0", "overwrite=true")[0] == 0
    assert runs.result("hf_dual")["run"]["identity"] == first
    code, out, err = cli(*command, "model.device_map=auto", "devices=[cpu,cpu]", "overwrite=true")
    assert code != 0 and "Set only one of them" in out + err


@pytest.mark.parametrize(
    ("device_map", "message"),
    [
        ({"vison_model": "disk"}, "vison_model.*vision_model"),
        ("atuo", "takes auto, .*atuo"),
        ({"text_model": 99}, "cuda:99 is not available"),
        (True, "Give auto"),
        ({"text_model": {"encoder": 0}}, "Give auto"),
    ],
)
def test_a_faulty_map_is_refused(device_map, message):
    save_dual("tiny")
    with pytest.raises(UserError, match=message):
        HfDual("tiny", device_map=device_map).load()


def test_a_subclass_keeps_a_device_map_of_its_own():
    class Own(HfDual):
        def __init__(self, checkpoint, device_map):
            self.device_map = device_map
            super().__init__(checkpoint)

    class Plain(HfDual):
        pass

    save_dual("tiny")
    own, plain = Own("tiny", ["mine"]), Plain("tiny", device_map="disk")
    assert own.device_map == ["mine"]
    assert not is_spread(own._network) and is_spread(plain._network)
