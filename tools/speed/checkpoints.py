"""Many checkpoints of a small CLIP on the SugarCrepe rows that have a photo in DATA_ROOT.

python tools/speed/checkpoints.py DATA_ROOT [--baseline PYTHON] [--checkpoints 10] [--only sweep|evaluator]

`sweep` times the whole process of one command over all checkpoints, with an empty cache, beside the same command
under the vlbench that PYTHON has. `evaluator` times an Evaluator's calls beside a plain batched loop.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import open_clip
import torch
from measuring import print_markdown
from PIL import Image
from safetensors.torch import save_file

import vlbench

SMALL_CLIP = {
    "embed_dim": 128,
    "vision_cfg": {"image_size": 224, "patch_size": 32, "width": 192, "layers": 4},
    "text_cfg": {"width": 128, "heads": 4, "layers": 4},
}
BATCH = 64


def time_sweep(options: argparse.Namespace, folder: Path) -> None:
    checkpoints = [folder / f"epoch_{seed}" for seed in range(options.checkpoints)]
    for seed, checkpoint in enumerate(checkpoints):
        checkpoint.mkdir()
        torch.manual_seed(seed)
        save_file(open_clip.CLIP(**SMALL_CLIP).state_dict(), checkpoint / "open_clip_model.safetensors")
        (checkpoint / "open_clip_config.json").write_text(json.dumps({"model_cfg": SMALL_CLIP}))
    command = [
        *(
            "-m",
            "vlbench",
            "-m",
            "model=clip",
            f"model.pretrained={','.join(path.name for path in checkpoints)}",
        ),
        *("dataset=glob(SugarCrepe_*)", f"data_root={options.data_root}", "on_missing=skip", "device=cpu"),
    ]
    pythons = {"this vlbench": sys.executable} | (
        {"the baseline": options.baseline} if options.baseline else {}
    )
    table = []
    for label, extra in (("none", ["num_samples=0", "report=false"]), ("as by default", [])):
        if label == "none" or options.pictures:
            seconds, scores = {}, {}
            for name, python in pythons.items():
                with tempfile.TemporaryDirectory() as out:
                    places = [f"output_dir={out}/output", f"cache_dir={out}/cache"]
                    seconds[name] = _timed([python, *command, *extra, *places], folder)
                    scores[name] = sorted(row["pos_score"] for row in _records(Path(out, "output")))
            for name, (wall, cpu) in seconds.items():
                gap = max(abs(a - b) for a, b in zip(scores[name], scores["this vlbench"], strict=True))
                times = f"{wall / seconds['this vlbench'][0]:.1f}"
                table.append(
                    [label, name, f"{len(scores[name]):,}", f"{wall:.1f}", f"{cpu:.1f}", times, f"{gap:.0e}"]
                )
    header = [
        "pictures and report",
        "",
        "rows",
        "whole process (s)",
        "CPU (s)",
        "times as long",
        "largest difference",
    ]
    print_markdown(header, table)


def time_evaluator(options: argparse.Namespace, folder: Path) -> None:
    torch.manual_seed(0)
    model, tokenizer = open_clip.CLIP(**SMALL_CLIP), open_clip.SimpleTokenizer()
    preprocess = open_clip.image_transform(224, is_train=False)
    settings = {"data_root": str(options.data_root), "on_missing": "skip"}
    vlbench.Evaluator(["SugarCrepe"], output_dir=folder / "rows", num_samples=0, **settings)(
        vlbench.wrap(model, preprocess, tokenizer), step=0
    )
    rows = _records(folder / "rows")
    evaluator = vlbench.Evaluator(["SugarCrepe"], **settings)
    ours, plain = [], []
    for step in range(4):
        model.text_projection.data += 0.01 * torch.randn_like(model.text_projection)
        start = _clocks()
        figures = evaluator(vlbench.wrap(model, preprocess, tokenizer), step=step)
        ours.append(_since(start))
        if step in (1, 3):
            start = _clocks()
            right = _plain_loop(model, preprocess, tokenizer, rows)
            plain.append(_since(start))
            for dataset, share in right.items():
                if abs(figures[f"itc/{dataset}"] - share) > 1e-9:
                    raise SystemExit(
                        f"{dataset}: the Evaluator gives {figures[f'itc/{dataset}']}, not {share}."
                    )
    timings = {
        "plain batched loop": plain,
        "Evaluator, first call": ours[:1],
        "Evaluator, later calls": ours[1:],
    }
    medians = {name: [median(part) for part in zip(*runs, strict=True)] for name, runs in timings.items()}
    base = medians["plain batched loop"][0]
    table = [
        [name, f"{wall:.2f}", f"{cpu:.2f}", f"{base / wall:.1f}"] for name, (wall, cpu) in medians.items()
    ]
    print_markdown([f"{len(rows)} rows", "seconds", "CPU (s)", "times as fast"], table)


@torch.no_grad()
def _plain_loop(model: Any, preprocess: Any, tokenizer: Any, rows: list[dict[str, Any]]) -> dict[str, float]:
    """Each dataset's accuracy."""
    model.eval()
    wins: dict[str, list[bool]] = {}
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        pixels = torch.stack([preprocess(Image.open(row["img_path"]).convert("RGB")) for row in batch])
        ids = tokenizer([row[key] for row in batch for key in ("pos_txt", "neg_txt")])
        texts = model.encode_text(ids, normalize=True).view(len(batch), 2, -1)
        scores = (model.encode_image(pixels, normalize=True)[:, None] * texts).sum(-1)
        for row, (true, false) in zip(batch, scores.tolist(), strict=True):
            wins.setdefault(row["dataset"], []).append(true > false)
    model.train()
    return {dataset: sum(won) / len(won) for dataset, won in wins.items()}


def _records(output: Path) -> list[dict[str, Any]]:
    return [
        json.loads(line) | {"dataset": path.name.removesuffix(".records.jsonl")}
        for path in sorted(output.rglob("*.records.jsonl"))
        for line in path.read_text(encoding="utf-8").splitlines()
    ]


def _timed(command: list[str], folder: Path) -> tuple[float, float]:
    start = _clocks()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return _since(start)


def _clocks() -> tuple[float, float]:
    """The wall's, and the processor time of this process and its children."""
    return time.perf_counter(), sum(os.times()[:4])


def _since(start: tuple[float, float]) -> tuple[float, float]:
    wall, cpu = _clocks()
    return wall - start[0], cpu - start[1]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_root", type=lambda text: Path(text).absolute())
    parser.add_argument(
        "--baseline", type=os.path.abspath, help="a Python that has another version of vlbench"
    )
    parser.add_argument("--checkpoints", type=int, default=10)
    parser.add_argument("--only", choices=["sweep", "evaluator"])
    parser.add_argument(
        "--no-pictures", dest="pictures", action="store_false", help="leave out the default sweep"
    )
    options = parser.parse_args()
    for name, timing in (("sweep", time_sweep), ("evaluator", time_evaluator)):
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                timing(options, Path(folder))


if __name__ == "__main__":
    main()
