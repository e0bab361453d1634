"""Folders of torch.distributed.checkpoint, as torch writes them."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as dcp

from vlbench import UserError
from vlbench.interfaces.model import Runtime
from vlbench.weights import digest_of
from vlbench.weights.networks import contents
from vlbench.weights.sharded import open_archive

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")

STATE = {
    "matrix": torch.arange(15.0).view(3, 5),
    "brain": torch.tensor([0.5, 2], dtype=torch.bfloat16),
    "scalar": torch.tensor(0.07),
}
TWO_RANKS = """
import os, torch, torch.distributed as dist, torch.distributed.checkpoint as dcp
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
rank = int(os.fork() == 0)
dist.init_process_group("gloo", store=dist.FileStore("store", 2), rank=rank, world_size=2)
mesh, matrix = init_device_mesh("cpu", (2,)), torch.arange(15.0).view(3, 5)
ways = {"rows": Shard(0), "columns": Shard(1), "copies": Replicate()}
state = {name: distribute_tensor(matrix, mesh, [way]) for name, way in ways.items()}
dcp.save(state | {"one row": distribute_tensor(matrix[:1], mesh, [Shard(0)])}, checkpoint_id="saved")
torch.save(state, f"rank{rank}.pt")
dist.barrier()
os._exit(0 if rank else os.waitstatus_to_exitcode(os.wait()[1]))
"""


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def save(**content):
    dcp.save(content, checkpoint_id="saved", no_dist=True)
    return Path("saved")


def test_tensors_and_labels_are_read_as_they_were_saved():
    archive = open_archive(save(model=STATE, step=40, args={"seed": 3, "out": Path("runs")}))
    expected = {f"model.{name}": tensor for name, tensor in STATE.items()}
    assert archive.shapes == {name: tuple(tensor.shape) for name, tensor in expected.items()}
    torch.testing.assert_close(archive.read(expected), expected, atol=0, rtol=0)
    torch.save({"epoch": 2}, "saved/_metadata_extra.pt")
    assert archive.labels() == {"step": 40, "seed": 3, "epoch": 2}


def test_the_shards_of_two_ranks_are_put_together():
    subprocess.run([sys.executable, "-c", TWO_RANKS], check=True, timeout=300)
    matrix, archive = STATE["matrix"], open_archive(Path("saved"))
    expected = {"rows": matrix, "columns": matrix, "copies": matrix, "one row": matrix[:1]}
    torch.testing.assert_close(archive.read(archive.shapes), expected, atol=0, rtol=0)
    assert "one rank's shards" in contents(open_archive(Path("rank0.pt")))
    Path("saved/__1_0.distcp").unlink()
    with pytest.raises(UserError, match=r"lacks __1_0\.distcp"):
        open_archive(Path("saved"))


def test_the_content_of_the_shards_names_the_folder():
    first = digest_of(save(model=STATE), Runtime())
    with Path("saved/__0_0.distcp").open("ab") as shard:
        shard.write(b"0")
    assert digest_of(Path("saved"), Runtime()) != first


def test_a_folder_that_is_not_whole_is_refused_and_no_pickled_code_runs():
    folder = save(model=STATE, step=MakesFolder())
    assert open_archive(folder).labels() == {}
    shard, index = folder / "__0_0.distcp", folder / ".metadata"
    with pytest.raises(UserError, match="Give its folder, saved"):
        open_archive(shard)
    shutil.rmtree(folder)
    folder = save(model=STATE)
    shard.write_bytes(shard.read_bytes()[:-300])
    with pytest.raises(UserError, match=r"__0_0\.distcp is not a whole"):
        open_archive(folder).read(f"model.{name}" for name in STATE)
    for content in (pickle.dumps(MakesFolder()), index.read_bytes()[:100]):
        index.write_bytes(content)
        with pytest.raises(UserError, match="without running pickled code"):
            open_archive(folder)
    index.unlink()
    with pytest.raises(UserError, match=r"lacks the hidden file \.metadata"):
        open_archive(folder)
    assert not Path("ran").exists()
