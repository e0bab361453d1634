import subprocess
import sys

import pytest
import torch

from vlbench.engine.precision import true_fp32

# The switches belong to the process, so each start gets its own.
PROGRAM = """
import torch
from vlbench.engine.precision import true_fp32

b = torch.backends

def switches():
    found = []
    for read in (torch.get_float32_matmul_precision, lambda: b.cuda.matmul.allow_tf32, lambda: b.cudnn.allow_tf32):
        try:
            found.append(read())
        except RuntimeError:
            found.append("mixed")
    return found + [op.fp32_precision for op in (b.cuda.matmul, b.cudnn.conv, b.mkldnn.matmul, b.mkldnn.conv)]

{start}
before = switches()
with true_fp32():
    assert switches() == ["highest", False, False] + ["ieee"] * 4, switches()
    with b.cudnn.flags(enabled=False):
        pass
assert switches() == before, (switches(), before)
"""


@pytest.mark.parametrize(
    "start", ["", "torch.set_float32_matmul_precision('medium')", "b.cuda.matmul.fp32_precision = 'tf32'"]
)
def test_both_sets_of_switches_say_fp32_inside_and_are_as_they_were_after(start):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(start=start)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_overlapping_calls_keep_it_until_the_last_ends():
    convolutions = torch.backends.cudnn.conv
    first, second = true_fp32(), true_fp32()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    between = convolutions.fp32_precision
    second.__exit__(None, None, None)
    assert (between, convolutions.fp32_precision) == ("ieee", "tf32")


def test_cudnn_attention_is_off_inside_and_back_after():
    with true_fp32():
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()
