"""A trainer's sharded parameters are refused on every way in, and the advice works."""

import copy
from pathlib import Path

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
def test_parameters_as_zero_stage_3_leaves_them(make):
    clip, preprocess = save_clip("tiny", "unused.pt")
    for number, parameter in enumerate(clip.train().parameters()):
        parameter.ds_id, parameter.data = number, torch.empty(0)
    with pytest.raises(vlbench.UserError, match=r"ZeRO stage 3.*GatheredParameters"):
        score(make(clip, preprocess))
    assert clip.training
