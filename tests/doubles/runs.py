"""Reading a run's files, and running vlbench in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

PAIRS = ["dataset=custom", "dataset.path=pairs.csv", "num_samples=0", "report=false"]


def result(model, task="itc", dataset="pairs", output="output"):
    return json.loads(Path(output, model, task, f"{dataset}.json").read_text(encoding="utf-8"))


def records(model, task="itc", dataset="pairs", output="output"):
    lines = Path(output, model, task, f"{dataset}.records.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def environment(**more):
    paths = filter(None, (str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")))
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | more


def run_process(*arguments, **variables):
    command = [sys.executable, "-m", "vlbench", *arguments]
    return subprocess.run(command, env=environment(**variables), capture_output=True, text=True, timeout=300)
