import json
import subprocess
import sys

import pytest
import torch

from vlbench.engine.precision import true_fp32

STARTS = [
    "",
    "torch.set_float32_matmul_precision('medium')",
    "b.cuda.matmul.fp32_precision = 'tf32'",
    "b.fp32_precision = 'tf32'",
    "b.cudnn.fp32_precision = 'tf32'",
    "b.fp32_precision = b.cuda.matmul.fp32_precision = b.cudnn.conv.fp32_precision = 'tf32'",
    "b.cudnn.allow_tf32 = False; b.fp32_precision = 'tf32'",
    "torch.set_float32_matmul_precision('high'); b.mkldnn.matmul.fp32_precision = 'bf16'",
]
# The switches belong to the process, so each start is tried in two forks: with a run, and without.
PROGRAM = """
import json, os, sys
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
    return found + [op.fp32_precision for op in (b.cuda.matmul, b.mkldnn.matmul, b.mkldnn.conv, b.cudnn.conv)]

for start in sys.argv[1:]:
    for runs in (False, True):
        if os.fork():
            os.wait()
            continue
        exec(start)
        seen = {}
        if runs:
            with true_fp32():
                seen["inside"] = switches()
                with b.cudnn.flags(enabled=False):
                    pass
        seen["after"] = switches()
        is_set = b.cudnn.fp32_precision != "none"
        b.cudnn.fp32_precision, b.fp32_precision = "none", "ieee"
        # With no parent set, cuDNN's first state cannot be written back: see `_own_precisions`.
        seen["when the parents change"] = switches() if is_set else switches()[:2] + switches()[3:-1]
        b.mkldnn.matmul.fp32_precision = "ieee"
        seen["the older switch"] = switches()[0]
        print(json.dumps(seen), flush=True)
        os._exit(0)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_the_switches_say_fp32_inside_and_then_behave_as_if_there_had_been_no_run():
    done = subprocess.run([sys.executable, "-c", PROGRAM, *STARTS], capture_output=True, text=True)
    seen = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(seen) == 2 * len(STARTS), done.stderr
    for start, without, with_run in zip(STARTS, seen[::2], seen[1::2], strict=True):
        assert with_run.pop("inside") == ["highest", False, False] + ["ieee"] * 4, start
        assert with_run == without, start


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
