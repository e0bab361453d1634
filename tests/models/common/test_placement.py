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

# VLM2Vec is an adapter, whose base cannot be offloaded.
NAMES = [
    name
    for name in tiny_names()
    if issubclass(wrapper_class(name.split()[0]), Pretrained) and name != "vlm2vec_v2"
]
SIGLIP = {"logit_scale": "cpu", "logit_bias": "cpu", "text_model": "cpu", "vision_model": "disk"}
CAPTIONS = ["a cat", "a red bus and two dogs"]

# accelerate takes the name of a tensor, and warns that it is no module.
pytestmark = pytest.mark.filterwarnings("ignore:The following device_map keys")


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


@pytest.mark.parametrize(
    ("device_map", "on_disk", "precision"),
    [
        ("auto", set(), "fp32"),
        ("cpu", set(), "bf16"),
        (SIGLIP, {"vision_model"}, "fp32"),
        ("disk", {"vision_model", "text_model"}, "bf16"),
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


def test_weights_in_another_precision_never_lie_in_memory_together(monkeypatch):
    """They are offloaded by the time that transformers hands the network over."""
    save_dual("tiny")
    load, at_first = transformers.AutoModel.from_pretrained, []

    def watched(*arguments, **options):
        network, report = load(*arguments, **options)
        at_first.extend(weight.is_meta for weight in network.parameters())
        return network, report

    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", watched)
    model = HfDual("tiny", device_map="disk")
    model.runtime = Runtime("cpu", "bf16")
    model.load()
    assert at_first and all(at_first)


def test_an_adapter_is_applied_unless_its_base_is_offloaded_and_a_mixture_is_refused():
    save_dual("base", "CLIP")
    with_lora(transformers.AutoModel.from_pretrained("base"), ["q_proj", "fc1"]).save_pretrained("lora")
    np.testing.assert_array_equal(outputs(HfDual("lora", device_map="auto")), outputs(HfDual("lora")))
    with pytest.raises(UserError, match=r"offloads a part of the base.*merge_and_unload"):
        HfDual("lora", device_map="disk").load()
    with pytest.raises(UserError, match=r"a mixture.*leave model\.device_map out"):
        HfDual("lora", device_map="auto", mix_with="base", alpha=0.5).load()


def test_a_map_that_computes_elsewhere_than_on_the_device_is_refused():
    save_dual("tiny")
    for device_map in ("cpu", "disk"):
        model = HfDual("tiny", device_map=device_map)
        model.runtime = Runtime("meta")
        with pytest.raises(UserError, match="computes on cpu, but device is meta"):
            model.load()


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_the_weights_outlast_their_file_and_their_copy_does_not_outlast_them(file, monkeypatch, tmp_path):
    for seed, folder in enumerate(("tiny", "other")):
        network = save_dual(folder, seed=seed)
        if file == "pytorch_model.bin":
            Path(folder, "model.safetensors").unlink()
            torch.save(network.state_dict(), Path(folder, file))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = HfDual("tiny", device_map=SIGLIP)
    before = outputs(model)
    with Path("tiny", file).open("r+b") as opened:
        opened.write(Path("other", file).read_bytes())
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
    code, out, err = cli(
        *command,
        "model.device_map={logit_scale:cpu,logit_bias:cpu,text_model:cpu,vision_model:disk}",
        "explain=true",
        "num_samples=1",
    )
    assert code == 0, out + err
    first = runs.result("hf_dual")["run"]["identity"]
    assert cli(*command, "+model.device_map=auto", "num_samples=0", "overwrite=true")[0] == 0
    assert runs.result("hf_dual")["run"]["identity"] == first
    code, out, err = cli(*command, "model.device_map=auto", "devices=[cpu,cpu]", "overwrite=true")
    assert code != 0 and "Set only one of them" in out + err


@pytest.mark.parametrize(
    ("device_map", "message"),
    [
        ({"vision_model": "disk"}, "does not give any device for .*text_model"),
        ({"": "disk", "text_model": "cpu"}, "Name each part once"),
        ({"text_model": "disk", "text_model.head": "cpu"}, "Name each part once"),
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


def test_a_tensor_that_no_module_would_fetch_is_refused():
    names = save_dual("tiny").state_dict()
    device_map = dict.fromkeys(names, "cpu") | {"vision_model.head.probe": "disk"}
    with pytest.raises(UserError, match=r"head\.probe without its module"):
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
