"""The harness's own cost: a trivial dual encoder over 30,000 and 300,000 rows, and the quick commands.

python tools/speed/scale.py [DATA_ROOT]
"""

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


def write_rows(folder: Path, count: int) -> Path:
    """Every caption and every image is distinct."""
    images = count // ROWS_PER_IMAGE
    for index in range(images):
        Image.new("RGB", (8, 8), index).save(folder / f"{index}.png")
    with (folder / "rows.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "positive", "negative"])
        writer.writerows(
            [f"{i % images}.png", f"a true caption {i}", f"a false caption {i}"] for i in range(count)
        )
    return folder / "rows.csv"


def main() -> None:
    table = []
    for count in (30_000, 300_000):
        with tempfile.TemporaryDirectory() as name:
            rows = write_rows(Path(name), count)
            for task, cache in (("itc", "empty"), ("itm", "full")):
                cost = measure(__file__, "--run", task, rows)
                table.append(
                    [f"{task}, {count:,} rows, {cache} cache", f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"]
                )
    for command in (["--help"], ["list", *(f"data_root={root}" for root in sys.argv[1:])]):
        cost = min((measure("-m", "vlbench", *command) for _ in range(3)), key=lambda cost: cost.seconds)
        table.append([f"`vlbench {command[0]}`", f"{cost.seconds:.2f}", ""])
    print_markdown(["", "whole process (s)", "peak memory (MB)"], table)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        path = Path(sys.argv[3])
        vlbench.evaluate(
            Trivial(), sys.argv[2], path, output_dir=path.parent / "output", cache_dir=path.parent / "cache"
        )
    else:
        main()
