"""What a checkpoint's path says of its method, seed and step, and the rule that keeps two models' labels apart."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from vlbench.results.schema import Label, model_labels

COUNTS = ("seed", "step", "epoch")
"""The labels that place a checkpoint within its method."""
VARIANT = "variant"
"""The label of a model that would otherwise be taken for another one."""

_WORDS = {"step": "step|steps|iter|iteration|checkpoint|ckpt", "epoch": "epoch|ep", "seed": "seed"}
_DAY = r"20\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?(?:0[1-9]|[12]\d|3[01])"
# A number is not a count if it runs on into letters or decimals, as in `step_1e5` or `ckpt-3b`. Nor is a date,
# or a number that describes the recipe, as in `from_step_5000` or `warmup_steps=500`.
_MENTIONS = {
    label: re.compile(
        "".join(f"(?<!{word}[-_])" for word in ("from", "init", "warmup", "max"))
        + rf"(?<![a-z])(?:global_)?(?:(?:checkpoint|ckpt)[-_])?(?:{words})[-_=]?"
        + ("" if label == "seed" else rf"(?!(?<![ps][-_=])(?<![ps]){_DAY})")
        + r"(\d{1,18})(k?)(?![a-z\d]|\.\d)",
        re.I,
    )
    for label, words in _WORDS.items()
}
DATE = re.compile(rf"(?<!\d){_DAY}(?:[-_T/ ]?[0-2]\d[-_:.]?[0-5]\d(?:[-_:.]?[0-5]\d)?)?(?!\d)")
_SPLIT = "(?:val|valid|validation|eval|test|train)"
_METRIC = re.compile(
    rf"(?<![a-z])(?:{_SPLIT}[-_/][a-z][\w@]*=|(?:{_SPLIT}[-_/]?)?"
    r"(?:loss|acc|accuracy|top\d|recall|r@?\d+|map|f1|auc|score|error|ppl)(?:[\w@]*=|[-_]?))-?\d+\.\d+",
    re.I,
)
_SHORT_FORMS = {"seed": "s|run", "step": "s|it", "epoch": "e"}
_SUFFIX = re.compile(r"(\.(pt|pth|bin|ckpt|safetensors|npz|tar))+$", re.I)
_CHECKPOINT_KEY = re.compile(r"(^|[._])(checkpoint|ckpt|pretrained|weights)(_(path|dir|file))?$")
_CUT = "\0"


def counts_in(path: str) -> dict[str, int]:
    """Return the `seed`, `step` and `epoch` that a path states.

    `runs/seed1/epoch=3-step=900.ckpt` gives seed 1, epoch 3 and step 900. Without a step, the epoch is the step too.
    """
    counts = {label: _number(mention) for label, mention in _mentions(path).items()}
    return {"step": counts["epoch"], **counts} if "epoch" in counts else counts


def method_in(path: str, known: Mapping[str, Label], keep_dates: bool = False) -> str:
    """Return what is left of a path without the things that differ within one method. It may be empty.

    Those are the counts, a trainer's metrics, and a date in or below the folder of one seed. Short forms such as
    `s1` go only where the `known` labels confirm them.
    """
    mentions = _mentions(path)
    for mention in mentions.values():
        path = path[: mention.start()] + _CUT * len(mention[0]) + path[mention.end() :]
    if "seed" in mentions:
        seed, start = _number(mentions["seed"]), path.rfind("/", 0, mentions["seed"].start()) + 1
        if not keep_dates:
            path = path[:start] + DATE.sub(_CUT, path[start:])
        path = _MENTIONS["seed"].sub(lambda found: _CUT if _number(found) == seed else found[0], path)
    *folders, name = _SUFFIX.sub("", path).split("/")
    # Lightning makes a folder of the first half of a metric such as `val/loss`.
    split = -1 if folders and _CUT in folders[-1] and "=" in name else len(folders)
    path = "/".join([*folders[:split], _METRIC.sub(_CUT, "/".join([*folders[split:], name]))])
    for label, letters in _SHORT_FORMS.items():
        if label not in mentions and isinstance(number := known.get(label), int):
            path = re.sub(rf"(?<![^-_/])(?:{letters})[-_]?0*{number}(?![^-_/])", _CUT, path)
            if label != "seed" and not mentions.keys() & {"step", "epoch"}:
                path = re.sub(rf"(?<![^_/])0*{number}$", _CUT, path)
    parts = [_closed_up(part) for part in path.split("/")]
    kept = "/".join(part for part in parts if part not in ("", ".", "checkpoints"))
    return f"/{kept}" if path.startswith("/") and kept else kept


def checkpoint_key(paths: Mapping[str, str]) -> str | None:
    """Return which of a model's options is the checkpoint that was trained, given those that hold paths.

    An adapter comes before the weights that it adapts, and those come before any other file.
    """
    ranks = {
        key: (not key.endswith("adapter"), not is_checkpoint_key(key), not counts_in(path))
        for key, path in paths.items()
        if key not in ("mix_with", "tuned_from")
    }
    return min(ranks, key=ranks.__getitem__, default=None)


def is_checkpoint_key(key: str) -> bool:
    return _CHECKPOINT_KEY.search(key) is not None


def has_weights_suffix(path: str) -> bool:
    return _SUFFIX.search(path) is not None


def with_options(labels: Mapping[str, Label], options: Mapping[str, Label]) -> dict[str, Label]:
    """Return the labels with a model's options among them. An option whose name is taken becomes `model_NAME`."""
    named = {
        name if labels.get(name, value) == value else f"model_{name}": value
        for name, value in options.items()
    }
    return {**labels, **named}


@dataclass(frozen=True)
class Member:
    """A model as one of its method's checkpoints."""

    folder: str
    labels: Mapping[str, Label]
    options: Mapping[str, Any]
    """The options that all checkpoints of its method must share."""
    checkpoint: str | None
    fingerprint: str | None

    def clashes_with(self, other: "Member") -> bool:
        """Return True if the two cannot both belong to one method."""
        if self.folder == other.folder:
            return False
        if any(other.options.get(key, value) != value for key, value in self.options.items()):
            return True
        if any(self.labels.get(name) != other.labels.get(name) for name in COUNTS):
            return False
        # The same weights may lie in two folders, as after a move. They count once.
        if self.fingerprint and self.fingerprint == other.fingerprint:
            return False
        return self.checkpoint is None or self.checkpoint != other.checkpoint


class Methods:
    """The models of an output folder by their methods. It keeps a new model from being taken for another."""

    def __init__(self) -> None:
        self._members: dict[frozenset[tuple[str, Label]], dict[str, Member]] = {}
        self._places: dict[str, dict[str, Member]] = {}

    def add(self, member: Member, variant: Label = None) -> None:
        """Enter a model, in the place of whatever was known of its folder."""
        self._places.pop(member.folder, {}).pop(member.folder, None)
        self._places[member.folder] = members = self._members.setdefault(_method_key(member, variant), {})
        members[member.folder] = member

    def rival(self, member: Member, variant: Label = None) -> Member | None:
        """Return a model that `member` would be taken for, or would wrongly be averaged with."""
        return next(
            filter(member.clashes_with, self._members.get(_method_key(member, variant), {}).values()), None
        )

    def admit(self, member: Member, name: str) -> str | None:
        """Enter a model, and return the variant that it needs, if any. `name` is that of its config.

        The variant is the first of its run's path, its name and its folder that sets it apart. A run that has
        become a variant keeps that label for its later checkpoints.
        """
        run = method_in(member.checkpoint or "", member.labels, keep_dates=True)
        rival = self.rival(member)
        own = [name] if rival and rival.options != member.options else [run]
        in_use = [variant for variant in (run, name) if self._members.get(_method_key(member, variant))]
        choices = [*in_use, None, *filter(None, own)]
        variant = next((choice for choice in choices if not self.rival(member, choice)), member.folder)
        self.add(member, variant)
        return variant


def _method_key(member: Member, variant: Label) -> frozenset[tuple[str, Label]]:
    labels = model_labels(member.labels) | ({} if variant is None else {VARIANT: variant})
    return frozenset((name, value) for name, value in labels.items() if name not in COUNTS)


def _mentions(path: str) -> dict[str, re.Match[str]]:
    """Return where the path states each count. Only the last part that states a step or an epoch gives either."""
    last = {
        label: found[-1] for label, pattern in _MENTIONS.items() if (found := list(pattern.finditer(path)))
    }
    ends = [mention.start() for label, mention in last.items() if label != "seed"]
    start = path.rfind("/", 0, max(ends, default=0)) + 1
    # A folder for each epoch may hold that epoch's steps.
    parent = PurePosixPath(path[:start]).name
    return {
        label: mention
        for label, mention in last.items()
        if label == "seed" or mention.start() >= start or (label == "epoch" and mention[0] == parent)
    }


def _number(mention: re.Match[str]) -> int:
    return int(mention[1]) * (1000 if mention[2] else 1)


def _closed_up(part: str) -> str:
    """Close the gaps in one part of a path, so that `ft_<seed>_lr3` becomes `ft_lr3`."""
    gap = rf"[-_.=, ]*{_CUT}[-_.=, {_CUT}]*"
    return re.sub(gap, "_", re.sub(rf"^{gap}|{gap}$", "", part))
