"""Small sets in PIXAR's layout, and saved predictions for them."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

import vlbench

SIZE = (40, 30)


def box(left=10, top=10, right=30, bottom=20, size=SIZE):
    mask = np.zeros(size[::-1], np.uint8)
    mask[top:bottom, left:right] = 255
    return mask


def save(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".json":
        path.write_text(json.dumps(content))
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path)


def write_set(root="set", generators=("qwen", "gemini"), real=2, split="validation"):
    """`r0.png`... and a tampered `t0.png`... for each generator, each with `box()` as its mask."""
    folder, mapping = Path(root, split), {}
    for index in range(real):
        save(folder / f"real/r{index}.png", Image.new("RGB", SIZE, "grey"))
    for index, generator in enumerate(generators):
        save(folder / f"tampered/t{index}.png", Image.new("RGB", SIZE, "red"))
        save(folder / f"soft_masks/t{index}_mask.png", box())
        save(folder / f"metadata/t{index}_cls.json", {"cls": ["cat"], "text": "The cat was changed."})
        kind = f"{generator}_coco_val_color"
        mapping[f"t{index}.png"] = {"entry": str(index), "real": f"r{index % real}.png", "type": kind}
    save(Path(root, "mapping.json"), mapping)
    return folder


def write_predictions(lines, folder="saved"):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "predictions.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def perfect_lines(folder="saved"):
    """The right answers for `write_set()`."""
    objects = [float(index == 15) for index in range(81)]
    for index in range(2):
        save(Path(folder, f"t{index}.png"), box())
    return [
        *({"image": f"r{i}.png", "label": "real"} for i in range(2)),
        *(
            {"image": f"t{i}.png", "label": "tampered", "mask": f"t{i}.png", "objects": objects}
            for i in range(2)
        ),
    ]


def evaluate(model="predictions", root="set", **options):
    """`task__text_model` stands for `task.text_model`."""
    given = {"dataset.root": str(root), "task.mask_resolution": "native", "num_samples": 0, "overwrite": True}
    if model == "predictions":
        given["model.path"] = "saved"
    given |= {key.replace("__", "."): value for key, value in options.items()}
    return vlbench.evaluate(model, "pixar", "pixar", **given)
