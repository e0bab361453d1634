"""The step and the seed that a checkpoint's path states."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_WORDS = {
    "step": "step|steps|iter|iteration|checkpoint|ckpt",
    "epoch": "epoch|ep",
    "seed": "seed",
}
# A number that runs on into letters or decimals, as in `step_1e5` or `ckpt-3b`, is not a count.
_PATTERNS = {
    label: re.compile(rf"(?<![a-z])(?:{words})[-_=]?(\d+)(k?)(?![a-z\d]|\.\d)", re.I)
    for label, words in _WORDS.items()
}


def stated_in_paths(model_config: Mapping[str, Any]) -> dict[str, int]:
    """`step`, `epoch` and `seed`, as far as the files and folders in a model's config state them.

    `runs/seed1/epoch=3-step=900.ckpt` gives seed 1, epoch 3 and step 900. Without a step, the epoch is the
    step too. The last mention in a path counts, and a label on which two paths disagree is left out.
    """
    found: dict[str, set[int]] = {}
    for key, value in model_config.items():
        if key not in ("name", "_target_") and isinstance(value, str):
            stated = _stated(value)
            if stated and _exists(value):
                for label, number in stated.items():
                    found.setdefault(label, set()).add(number)
    return {label: min(numbers) for label, numbers in found.items() if len(numbers) == 1}


def _stated(path: str) -> dict[str, int]:
    stated = {}
    for label, pattern in _PATTERNS.items():
        for digits, thousands in pattern.findall(path):
            stated[label] = int(digits) * (1000 if thousands else 1)
    return {"step": stated["epoch"], **stated} if "epoch" in stated else stated


def _exists(path: str) -> bool:
    try:
        return Path(path).expanduser().exists()
    except (OSError, ValueError, RuntimeError):  # Any text may be in a config, such as a long prompt.
        return False
