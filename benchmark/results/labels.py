"""What a checkpoint's path says of its method, seed and step, and the rule that keeps two models' labels apart."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from vlbench.config.secrets import is_secret
from vlbench.config.values import leaves
from vlbench.results.schema import Label, Run, model_labels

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
_NEUTRAL_OPTIONS = ("shortcuts", "concurrency", "attempts", "timeout")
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


def without_counts(text: str, known: Mapping[str, Label]) -> str:
    """Return a model's name, or another text that is no path, without the counts that the `known` labels confirm."""
    counts = counts_in(text)
    counted = [known[name] for name in COUNTS if name in known]
    return (
        method_in(text, known, keep_dates=True) if counted and set(counts.values()) <= set(counted) else text
    )


def without_spans(path: str, spans: Mapping[str, Sequence[int]], captured: Mapping[str, Label]) -> str:
    """Cut what a pattern's names matched out of a path, for `method_in`. That cuts a count with its word itself."""
    counts = counts_in(path)
    for name, (start, end) in spans.items():
        if name not in counts or counts[name] != captured[name]:
            path = path[:start] + _CUT * (end - start) + path[end:]
    return path


def advice(methods: Iterable[str]) -> list[str]:
    """Return a sentence for each set of methods that differ only in a date or in Lightning's version number."""
    alike: dict[str, list[str]] = {}
    for method in dict.fromkeys(methods):
        alike.setdefault(re.sub(r"(?<=version_)\d+", "*", DATE.sub("*", method)), []).append(method)
    return [
        f"The methods {own[0]} and {own[1]}{f' and {len(own) - 2} more' if own[2:] else ''} differ only in a date "
        "or a version, and are not joined, since they may be different recipes. If they are one, name the method "
        'in the sweep\'s pattern, as in glob("runs/*_{method}_seed{seed}/epoch_{step}.pt"), or with '
        "+labels.method=NAME. Nothing is scored again."
        for own in alike.values()
        if len(own) > 1
    ]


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


def with_step(labels: Mapping[str, Label]) -> dict[str, Label]:
    """Return the labels with a step, if they have none but have an epoch or the number of an Evaluator's call."""
    counts = (labels.get(name) for name in ("step", "epoch", "call"))
    step = next((count for count in counts if count is not None), None)
    return dict(labels) if step is None else {**labels, "step": step}


def with_variant(labels: Mapping[str, Label], variant: str) -> dict[str, Label]:
    """Return the labels with a variant. A label of the user's that has this name keeps its value in front."""
    return {**labels, VARIANT: f"{labels[VARIANT]} {variant}" if VARIANT in labels else variant}


def explain_variant(folder: str, method: Label, variant: Label) -> str:
    return (
        f"{folder} would be taken for another model of the method {method}, so it has the label {VARIANT}={variant}. "
        "To tell them apart yourself, use a pattern or +labels.method=NAME."
    )


@dataclass(frozen=True)
class Member:
    """A model as one of its method's checkpoints."""

    folder: str
    labels: Mapping[str, Label]
    place: tuple[Label, ...]
    """Its seed and its step."""
    name: str | None
    options: Mapping[str, Any]
    """Its wrapper and its options, less those that hold its checkpoint, its counts or its labels."""
    is_named: bool
    """True if the user named its method, which then stands whatever the options are."""
    checkpoint: str | None
    fingerprint: str | None

    def has_options_of(self, other: "Member") -> bool:
        return all(other.options.get(key, value) == value for key, value in self.options.items())

    def is_same_as(self, other: "Member") -> bool:
        """Return True for one model in two folders, as after its checkpoint has moved. It counts once."""
        if self.name != other.name or not self.has_options_of(other):
            return False
        if self.fingerprint and other.fingerprint:
            return self.fingerprint == other.fingerprint
        return self.checkpoint == other.checkpoint


def member_of(folder: str, run: Run, checkpoint: str | None) -> Member:
    """Describe the model of a run that has its labels. `checkpoint` is the spelling by which paths are compared."""
    config = run.config.get("model")
    options = dict(leaves(config)) if isinstance(config, dict) else {}
    name = options.pop("name", None)
    shared = {
        key: method_in(value, run.labels) if isinstance(value, str) else value
        for key, value in options.items()
        if value is not None
        and value != run.checkpoint
        and key not in (*COUNTS, *run.labels, *_NEUTRAL_OPTIONS)
        and not is_secret(key)
    }
    # A wrapper may move to another module from one release to the next.
    shared["_target_"] = str(options.get("_target_")).rpartition(".")[2]
    is_named = run.stated is not None and "method" in run.stated.given
    place = tuple(run.labels.get(count) for count in COUNTS[:2])
    return Member(folder, run.labels, place, name, shared, is_named, checkpoint, run.fingerprint)


class Methods:
    """The models of an output folder by their methods. It keeps a new model from being taken for another."""

    def __init__(self) -> None:
        self._members: dict[frozenset[tuple[str, Label]], dict[str, Member]] = {}
        self._method_of: dict[str, dict[str, Member]] = {}

    def add(self, member: Member) -> None:
        """Enter a model, in the place of whatever was known of its folder."""
        self.remove(member.folder)
        self._method_of[member.folder] = self._members.setdefault(_method_key(member.labels), {})
        self._method_of[member.folder][member.folder] = member

    def remove(self, folder: str) -> None:
        self._method_of.pop(folder, {}).pop(folder, None)

    def label_names(self, method: str) -> set[str]:
        """Return the names of the labels that the models of a method have."""
        keys = (key for key, members in self._members.items() if members and ("method", method) in key)
        return {name for key in keys for name, _ in key}

    def admit(self, member: Member, name: str, path: str) -> str | None:
        """Enter a model, and return the variant that it needs, if any. `name` and `path` are what it is called by.

        The variant is the first of its run's path, its name and its folder that sets it apart. A run that has
        become a variant keeps that label for its later checkpoints.
        """
        self.remove(member.folder)
        variant = None
        if fellows := self._fellows(member, None):
            run = method_in(path, member.labels, keep_dates=True)
            choices: list[str | None] = [run, None] if run and self._fellows(member, run) else [None]
            if not _fits(member, fellows):
                is_other_run = member.has_options_of(fellows[0]) and _run_of(member) != _run_of(fellows[0])
                choices.append(run if run and is_other_run else name)
            variant = next(
                (one for one in choices if _fits(member, self._fellows(member, one))), member.folder
            )
        self.add(replace(member, labels=with_variant(member.labels, variant)) if variant else member)
        return variant

    def _fellows(self, member: Member, variant: str | None) -> list[Member]:
        labels = with_variant(member.labels, variant) if variant else member.labels
        return list(self._members.get(_method_key(labels), {}).values())


def _fits(member: Member, fellows: Sequence[Member]) -> bool:
    """Return True if a model has the options of a method's other models, and takes no other's place."""
    if fellows and not (member.is_named or fellows[0].is_named or member.has_options_of(fellows[0])):
        return False
    return all(member.is_same_as(other) for other in fellows if other.place == member.place)


def _run_of(member: Member) -> str:
    return method_in(member.checkpoint or "", member.labels, keep_dates=True)


def _method_key(labels: Mapping[str, Label]) -> frozenset[tuple[str, Label]]:
    return frozenset((name, value) for name, value in model_labels(labels).items() if name not in COUNTS)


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
