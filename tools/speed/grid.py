"""What a grid costs when its model does no work: cold, finished, and at a tenth of the size.

python tools/speed/grid.py [--models 10] [--datasets 56] [--baseline PYTHON]

The grid is models x 2 tasks x VL-CheckList's subsets, on made-up annotations of 20 rows each, with no samples and
no report. `--baseline` names the Python of another installation, which then runs the same grid.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measuring import print_markdown
from PIL import Image

from vlbench.plan.grid import cell_configs

ROWS = 20
WRAPPER = """\
import zlib
import vlbench


class Trivial(vlbench.PairScorer):
    uses_device = False

    def __init__(self, salt):
        self.fingerprint = f"trivial {salt}"

    def score(self, images, texts):
        return [[zlib.crc32((self.fingerprint + text).encode()) / 2**32 for text in row] for row in texts]
"""


@dataclass(frozen=True)
class Timing:
    first_line: float
    seconds: float
    megabytes: float


def write_inputs(folder: Path, models: int, datasets: int) -> list[str]:
    """Returns the datasets' names."""
    (folder / "trivial.py").write_text(WRAPPER)
    (folder / "configs/model").mkdir(parents=True)
    for model in range(models):
        config = f"_target_: trivial.Trivial\nname: m{model}\nsalt: {model}\n"
        (folder / f"configs/model/m{model}.yaml").write_text(config)
    nodes = [config["dataset"] for config in cell_configs(["VL-CheckList"], {})][:datasets]
    root = folder / "data"
    for node in nodes:
        rows = [
            [f"{row}.png", {"POS": [f"true {row} {node['name']}"], "NEG": [f"false {row}"]}]
            for row in range(ROWS)
        ]
        annotations = root / "vl_checklist" / node["annotations"]
        annotations.parent.mkdir(parents=True, exist_ok=True)
        annotations.write_text(json.dumps(rows))
    for photos in {root / node["image_folder"] for node in nodes}:
        photos.mkdir(parents=True, exist_ok=True)
        for row in range(ROWS):
            Image.new("RGB", (32, 32), (row, 0, 0)).save(photos / f"{row}.png")
    return [node["name"] for node in nodes]


def run(python: str, folder: Path, name: str, models: int, datasets: list[str]) -> Timing:
    command = [
        *(
            python,
            "-m",
            "vlbench",
            "-m",
            "--config-dir",
            "configs",
            "task=itc,itm",
            "num_samples=0",
            "report=false",
        ),
        f"model={','.join(f'm{model}' for model in range(models))}",
        f"dataset={','.join(datasets)}",
        *("data_root=data", f"output_dir={name}/output", f"cache_dir={name}/cache"),
    ]
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert process.stdout is not None
    text = process.stdout.readline()
    first_line = time.perf_counter() - start
    text += process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status or len(list((folder / name).glob("output/*/*/*.json"))) != 2 * models * len(datasets):
        raise SystemExit(f"{python} did not finish the grid:\n{text[-3000:]}")
    return Timing(first_line, seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", type=int, default=10)
    parser.add_argument("--datasets", type=int, default=56)
    parser.add_argument("--baseline", metavar="PYTHON")
    options = parser.parse_args()

    fewer = max(1, options.models // 10)
    grids = {"small": (sys.executable, fewer), "this": (sys.executable, options.models)}
    if options.baseline:
        grids["baseline"] = (options.baseline, options.models)
    timings: dict[tuple[str, str], Timing] = {}
    with tempfile.TemporaryDirectory() as scratch:
        datasets = write_inputs(Path(scratch), options.models, options.datasets)
        time.sleep(3)  # The hash of a file that has only just been written is not kept.
        for name, (python, models) in grids.items():
            for state in ("cold", "finished"):
                timings[name, state] = run(python, Path(scratch), name, models, datasets)

    rows = [
        (
            "baseline" if name == "baseline" else "this version",
            f"{2 * grids[name][1] * len(datasets):,}",
            state,
            *(f"{seconds:.1f} s" for seconds in (timing.first_line, timing.seconds)),
            f"{timing.megabytes:.0f} MB",
        )
        for (name, state), timing in timings.items()
    ]
    print_markdown(("version", "cells", "grid", "first line", "whole", "memory"), rows)
    for state in ("cold", "finished"):
        this = timings["this", state].seconds
        ratio = this / timings["small", state].seconds
        growth = f"{options.models / fewer:g} times the cells cost {ratio:.1f} times as much"
        gain = (
            f"; {timings['baseline', state].seconds / this:.1f} times as fast as the baseline"
            if options.baseline
            else ""
        )
        print(f"{state}: {growth}{gain}.")


if __name__ == "__main__":
    main()
