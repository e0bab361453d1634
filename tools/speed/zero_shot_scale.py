"""Classification and retrieval at full size with a trivial model: what the harness itself costs.

    python tools/speed/zero_shot_scale.py [--scale 1] [--width 512]

5,000 images by 25,010 captions, and 50,000 images by 1,000 classes. Each is a whole `vlbench` process with an
empty cache, from reading the files to sample images and report.
"""

import argparse
import contextlib
import json
import tempfile
from pathlib import Path

from measuring import measure, print_markdown
from PIL import Image

MODEL = """
import hashlib
import numpy as np
import vlbench


class Trivial(vlbench.DualEncoder):
    uses_device = False
    fingerprint = "1"

    def encode_images(self, images):
        return self.hashed([image.tobytes() for image in images])

    def encode_texts(self, texts):
        return self.hashed([text.encode() for text in texts])

    def hashed(self, inputs):
        data = b"".join(hashlib.shake_128(each).digest(WIDTH) for each in inputs)
        return np.frombuffer(data, np.int8).reshape(len(inputs), -1)
"""


def write_image(path: Path, number: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (16, 16), tuple(number.to_bytes(3))).save(path)


def retrieval(folder: Path, scale: float) -> tuple[str, list[str]]:
    images, captions = round(5_000 * scale), round(25_010 * scale)
    rows = [
        {
            "image": f"{image}.png",
            "caption": [f"caption {number}" for number in range(image, captions, images)],
        }
        for image in range(images)
    ]
    for image in range(images):
        write_image(folder / f"{image}.png", image)
    (folder / "captions.json").write_text(json.dumps(rows))
    return f"{images:,} images by {captions:,} captions", [f"dataset.path={folder}/captions.json"]


def classification(folder: Path, scale: float) -> tuple[str, list[str]]:
    images, classes = round(50_000 * scale), round(1_000 * scale)
    for image in range(images):
        write_image(folder / f"class {image % classes}/{image}.png", image)
    size = f"{images:,} images by {classes:,} classes, in 80 templates"
    return size, [f"dataset.path={folder}", "dataset.templates=imagenet"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=1, help="a share of the full sizes")
    parser.add_argument("--width", type=int, default=512, help="of the embeddings")
    options = parser.parse_args()
    rows = []
    for write in (retrieval, classification):
        with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
            Path("trivial.py").write_text(MODEL.replace("WIDTH", str(options.width)))
            Path("configs/model").mkdir(parents=True)
            Path("configs/model/trivial.yaml").write_text("_target_: trivial.Trivial\nname: trivial\n")
            size, overrides = write(Path(name, "images"), options.scale)
            command = ["--config-dir", "configs", "model=trivial", f"task={write.__name__}", "dataset=custom"]
            cost = measure("-m", "vlbench", *command, *overrides, "cache_dir=cache")
        rows.append([write.__name__, size, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"])
    print_markdown(["task", "size", "whole process (s)", "peak memory (MB)"], rows)


if __name__ == "__main__":
    main()
