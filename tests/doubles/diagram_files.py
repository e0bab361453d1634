"""Plain images and manifests that stand in for diagrams."""

import json
from pathlib import Path

from PIL import Image

METHOD = "We set $h = f_{\\theta}(x)$, {caption}, {0}, ${oc.env:HOME}, 100%s and \\frac{a}{b}.\n\n  Größe 猫"
REFERENCE = (0, 0, 255)


def plain_image(path, colour):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (60, 40), colour).save(path)
    return Path(path)


def write_manifest(count):
    """Row n's generated diagram has the red value n."""
    rows = [
        {
            "id": f"d{n}",
            "generated": plain_image(f"set/g{n}.png", (n, 0, 0)).name,
            "reference": plain_image(f"set/r{n}.png", REFERENCE).name,
            "context": METHOD,
            "caption": f"Figure {n}",
            "category": ("even", "odd")[n % 2],
        }
        for n in range(count)
    ]
    path = Path("set/mine.json")
    path.write_text(json.dumps(rows))
    return path


def row_of(call):
    return max(image.getpixel((0, 0))[0] for image in call.images)


def generated_is_first(call):
    return call.images[0].getpixel((0, 0)) != REFERENCE


def judge_arguments():
    Path("method.txt").write_text(METHOD, encoding="utf-8")
    images = ("--generated", plain_image("a.png", "red"), "--reference", plain_image("b.png", REFERENCE))
    return ["judge", *map(str, images), "--context", "method.txt", "--caption", "A ${caption} of {x}"]
