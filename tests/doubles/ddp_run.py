"""One rank of a DDP training run that calls an Evaluator in right and wrong ways, and writes down what came."""

import json
from pathlib import Path

import torch
import torch.distributed as dist

import vlbench

from doubles import toys, training


def refusal(evaluator, model):
    try:
        evaluator(model)
    except vlbench.UserError as error:
        return str(error)


dist.init_process_group("gloo")
rank, run, found = dist.get_rank(), training.open_clip_run(), {}
model = torch.nn.parallel.DistributedDataParallel(run.model)
run.train_step(model)
wrapped = vlbench.wrap(model, run.preprocess, run.tokenizer)
datasets = ["val.csv", "test.csv"]
evaluator = vlbench.Evaluator(datasets, output_dir="output", num_samples=0)
found["together"] = evaluator(wrapped, step=1)
if rank == 0:
    found["alone"] = vlbench.Evaluator(datasets, distributed=False)(wrapped)
    found["forgotten"] = refusal(vlbench.Evaluator(datasets, timeout=0.2), wrapped)
dist.barrier()
found["failed"] = refusal(evaluator, (toys.Nan if rank else toys.Pair)(log="failing.log"))
found["again"] = evaluator(wrapped, step=2)
vlbench.Evaluator(datasets)(toys.Dual())
run.train_step(model)
Path(f"rank{rank}.json").write_text(json.dumps(found))
dist.destroy_process_group()
