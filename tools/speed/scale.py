"""The harness's own cost: a trivial dual encoder over many rows and embeddings, and the quick commands.

python tools/speed/scale.py [DATA_ROOT] [--scale 1]
"""

import argparse
import csv
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from measuring import measure, print_markdown
from PIL import Image

import vlbench
from vlbench.engine.core import Engine
from vlbench.engine.embeddings import embed_images, embed_texts
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Runtime

ROWS_PER_IMAGE = 10
WIDTH = 512


class Trivial(vlbench.DualEncoder):
    fingerprint = "trivial"
    uses_device = False
    table = np.random.default_rng(0).normal(size=(4096, WIDTH)).astype(np.float32)

    def encode_images(self, images: list[Image.Image]) -> Any:
        return self.table[[zlib.crc32(image.tobytes()) % 4096 for image in images]]

    def encode_texts(self, texts: list[str]) -> Any:
        return self.table[[zlib.crc32(text.encode()) % 4096 for text in texts]]


def write_images(folder: Path, count: int) -> None:
    for index in range(count):
        Image.new("RGB", (8, 8), index).save(folder / f"{index}.png")


def write_rows(folder: Path, count: int) -> Path:
    """Every caption and every image is distinct."""
    images = count // ROWS_PER_IMAGE
    write_images(folder, images)
    with (folder / "rows.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "positive", "negative"])
        writer.writerows(
            [f"{i % images}.png", f"a true caption {i}", f"a false caption {i}"] for i in range(count)
        )
    return folder / "rows.csv"


def evaluate(task: str, rows: Path) -> None:
    """A config builds the model, since an object that is passed from Python gets no disk cache."""
    configs = rows.parent / "configs"
    (configs / "model").mkdir(parents=True, exist_ok=True)
    (configs / "model/trivial.yaml").write_text("_target_: __main__.Trivial\nname: trivial\n")
    places = {"output_dir": rows.parent / "output", "cache_dir": rows.parent / "cache"}
    vlbench.evaluate("trivial", task, rows, config_dir=configs, **places)


def embed(folder: Path, images: int, prompts: int) -> None:
    """As zero-shot classification does: all the prompts at once, and then each image against them."""
    engine = Engine(Trivial(), Runtime(cache_dir=folder / "cache"), options={})
    embed_texts(
        engine, [f"a photo number {index // 1000} of a class {index % 1000}." for index in range(prompts)]
    )
    for _ in embed_images(engine, [ImageRef(str(folder / f"{index}.png")) for index in range(images)]):
        pass


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_root", nargs="?")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full sizes to run")
    options = parser.parse_args()
    table = []

    def add(label: str, *arguments: object) -> None:
        cost = measure(__file__, *arguments)
        table.append([label, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"])

    for count in (round(30_000 * options.scale), round(300_000 * options.scale)):
        with tempfile.TemporaryDirectory() as name:
            rows = write_rows(Path(name), count)
            for task, cache in (("itc", "empty"), ("itm", "full")):
                add(f"{task}, {count:,} rows, {cache} cache", "--run", task, rows)
    images, prompts = round(50_000 * options.scale), round(80_000 * options.scale)
    with tempfile.TemporaryDirectory() as name:
        write_images(Path(name), images)
        for cache in ("empty", "full"):
            add(
                f"embeddings of {images:,} images and {prompts:,} prompts, {cache} cache",
                "--embed",
                name,
                images,
                prompts,
            )
    for command in (["--help"], ["list", *([f"data_root={options.data_root}"] if options.data_root else [])]):
        cost = min((measure("-m", "vlbench", *command) for _ in range(3)), key=lambda cost: cost.seconds)
        table.append([f"`vlbench {command[0]}`", f"{cost.seconds:.2f}", ""])
    print_markdown(["", "whole process (s)", "peak memory (MB)"], table)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        evaluate(sys.argv[2], Path(sys.argv[3]))
    elif sys.argv[1:2] == ["--embed"]:
        embed(Path(sys.argv[2]), *map(int, sys.argv[3:]))
    else:
        main()
