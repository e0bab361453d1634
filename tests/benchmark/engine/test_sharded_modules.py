"""A trainer's sharded parameters are refused wherever they would fail or hang, and the advice works."""

import copy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import open_clip
import pytest
import torch
import torch.distributed as dist
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import vlbench

from doubles import toys
from doubles.tiny_clips import save_clip


class Mine(vlbench.DualEncoder):
    def __init__(self, clip, preprocess, also_holds=None):
        self.clip, self.preprocess, self.also_holds = clip, preprocess, also_holds

    def encode_images(self, images):
        return self.clip.encode_image(torch.stack([self.preprocess(image) for image in images]))

    def encode_texts(self, texts):
        return self.clip.encode_text(open_clip.tokenize(texts))


def wrapped(clip, preprocess, also_holds=None):
    return vlbench.wrap(clip, preprocess, open_clip.tokenize)


def score(model):
    toys.write_pairs()
    return vlbench.Evaluator([Path("pairs.csv")])(model)


@pytest.fixture
def one_rank():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield init_device_mesh("cpu", (1,))
    dist.destroy_process_group()


@pytest.mark.parametrize("make", [wrapped, Mine])
def test_a_network_inside_a_module_of_fsdp2(make, one_rank):
    clip, preprocess = save_clip("tiny", "unused.pt")
    clip.logit_scale = torch.nn.Parameter(torch.ones(1))  # FSDP2 shards no scalar.
    expected, twin = score(make(clip, preprocess)), copy.deepcopy(clip)
    outer = fully_shard(torch.nn.Sequential(clip), mesh=one_rank)
    for also_holds in (None, twin):
        with pytest.raises(vlbench.UserError, match=r"sharded by FSDP.*get_model_state_dict"):
            score(make(clip, preprocess, also_holds))
    state = get_model_state_dict(outer, options=StateDictOptions(full_state_dict=True))
    torch.nn.Sequential(twin).load_state_dict(state)
    assert score(make(twin, preprocess, outer)) == expected


@pytest.mark.parametrize("make", [wrapped, Mine])
def test_parameters_as_zero_stage_3_leaves_them(make, one_rank):
    clip, preprocess = save_clip("tiny", "unused.pt")
    expected = score(make(clip, preprocess))
    for number, parameter in enumerate(clip.train().parameters()):
        parameter.ds_id, parameter.ds_status = number, SimpleNamespace(name="AVAILABLE")
    assert score(make(clip, preprocess)) == expected
    for parameter in clip.parameters():
        parameter.ds_status.name, parameter.data = "NOT_AVAILABLE", torch.empty(0)
    with pytest.raises(vlbench.UserError, match=r"ZeRO stage 3.*GatheredParameters"):
        score(make(clip, preprocess))
    assert clip.training


TWO_RANKS = """
import hashlib, os, numpy, torch, torch.distributed as dist, vlbench
from pathlib import Path
from torch.distributed.fsdp import fully_shard

class Linear(vlbench.DualEncoder):
    def __init__(self):
        torch.manual_seed(0)
        self.network = torch.nn.Sequential(torch.nn.Linear(12, 8), torch.nn.Tanh(), torch.nn.Linear(8, 4))

    def encode_images(self, images):
        return self.network(torch.tensor(numpy.stack([image.resize((2, 2)) for image in images])).flatten(1) / 255)

    def encode_texts(self, texts):
        return self.network(torch.tensor([list(hashlib.md5(text.encode()).digest()[:12]) for text in texts]) / 255)

rank = int(os.fork() == 0)
dist.init_process_group("gloo", store=dist.FileStore("store", 2), rank=rank, world_size=2)
in_lockstep, model = vlbench.Evaluator([Path("pairs.csv")], distributed=False), Linear()
expected = in_lockstep(Linear())
assert 0 < expected["itc/pairs"] < 1
fully_shard(model.network[0])
fully_shard(model.network)
assert in_lockstep(model) == expected
try:
    vlbench.Evaluator([Path("pairs.csv")])(model)
except vlbench.UserError as error:
    Path(f"refusal{rank}.txt").write_text(str(error))
assert in_lockstep(model) == expected
dist.barrier()
os._exit(0 if rank else os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_users_wrapper_may_run_fsdp2_in_lockstep_but_not_on_divided_rows():
    toys.write_pairs()
    done = subprocess.run([sys.executable, "-c", TWO_RANKS], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "Every rank must score the same rows" in done.stderr, done.stderr
    for rank in (0, 1):
        assert "would wait for every rank" in Path(f"refusal{rank}.txt").read_text()
