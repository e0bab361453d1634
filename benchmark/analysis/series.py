"""Which models are checkpoints of one training run, or seeds of one recipe, going by their labels."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean, stdev

from vlbench.analysis.comparison import Line
from vlbench.ordering import natural
from vlbench.results.folder import StoredResult
from vlbench.results.schema import Label

SEED = "seed"
_MOST_AXES = 2
_NUMBER = re.compile(r"([0-9]{1,100})")


@dataclass(frozen=True)
class Series:
    name: str
    steps: dict[float, list[str]]
    """The models at each value of the label, in order: one, or one for each seed."""


@dataclass(frozen=True)
class Point:
    """One model's score, or the mean over seeds."""

    models: list[str]
    value: float
    interval: tuple[float, float] | None
    """Of a single model."""
    spread: float | None
    """The standard deviation over seeds."""


def point_of(line: Line, models: Sequence[str]) -> Point | None:
    """Seeds that are not comparable with most of the others are left out, so `models` says which are in."""
    own = max(([model for model in group if model in models] for group in line.groups), key=len)
    values = [line.scores[model].value for model in own]
    if len(own) < 2:
        return Point(own, values[0], line.scores[own[0]].interval, None) if own else None
    return Point(own, fmean(values), None, stdev(values))


class Labelled:
    """The labels of an output folder's models, and the series that follow from them."""

    def __init__(self, found: Sequence[StoredResult]) -> None:
        results: dict[str, list[StoredResult]] = {}
        for stored in sorted(found, key=lambda stored: natural(stored.model)):
            results.setdefault(stored.model, []).append(stored)
        self.labels = {model: _agreed(own) for model, own in results.items()}
        self.names = sorted({name for labels in self.labels.values() for name in labels}, key=natural)
        configs = {model: _config(own[0]) for model, own in results.items()}
        uses = Counter(configs.values())
        # A model in memory has no checkpoint in its config, and goes by its name.
        self._origins = {model: text + model * (uses[text] > 1) for model, text in configs.items()}
        self._classes = {model: str(own[0].result.run.model.get("class")) for model, own in results.items()}

    def curves(self) -> dict[str, list[Series]]:
        """For each numeric label that some run has several values of, its series."""
        curves: dict[str, list[Series]] = {}
        for axis in sorted(self.names, key=lambda name: name != "step"):
            models = [model for model, labels in self.labels.items() if _is_number(labels.get(axis))]
            # An epoch that follows from the step would draw the same curves again.
            repeats = any(
                _follows(*([self.labels[m].get(name) for m in models] for name in (axis, drawn)))
                for drawn in curves
            )
            if axis == SEED or repeats or len(curves) == _MOST_AXES:
                continue
            series = []
            for name, members in self._groups(models, axis).items():
                steps: dict[float, list[str]] = {}
                for model in members:
                    steps.setdefault(float(self.labels[model][axis] or 0), []).append(model)
                series.append(Series(name, dict(sorted(steps.items()))))
            if any(len(one.steps) > 1 for one in series):
                curves[axis] = series
        return curves

    def seeds(self) -> dict[str, list[str]]:
        """The sets of models that differ only in their seed, each under a name."""
        groups = self._groups([model for model, labels in self.labels.items() if SEED in labels], None)
        return {name: members for name, members in groups.items() if len(members) > 1}

    def _groups(self, models: Sequence[str], axis: str | None) -> dict[str, list[str]]:
        """Models that differ only in `axis` and in their seed."""
        by_words = self._split(models, axis, trust_words=True)
        places = [
            [(self.labels[m].get(axis or SEED), self.labels[m].get(SEED)) for m in own] for own in by_words
        ]
        clash = any(len(set(own)) < len(own) for own in places)
        named: dict[str, list[str]] = {}
        for members in self._split(models, axis, trust_words=False) if clash else by_words:
            words = " ".join(str(value) for _, value in self._words(members[0], axis))
            name = words if words and axis and not clash else _pattern(members)
            taken = name in named or (name in self.labels and name not in members)
            named[f"{members[0]} and others" if taken else name] = members
        return named

    def _split(self, models: Sequence[str], axis: str | None, trust_words: bool) -> list[list[str]]:
        """By the user's own labels, or else by a checkpoint's path less the numbers that count steps and seeds."""
        families: dict[Hashable, dict[str, list[Label]]] = {}
        for model in models:
            words = self._words(model, axis)
            pieces = _NUMBER.split("" if words and trust_words else self._origins[model])
            others = {k: v for k, v in self.labels[model].items() if _is_number(v) and k not in (axis, SEED)}
            key = (self._classes[model], words, tuple(pieces[::2]), tuple(others))
            families.setdefault(key, {})[model] = [*map(int, pieces[1::2]), *others.values()]
        groups: dict[Hashable, list[str]] = {}
        for kind, family in families.items():
            seeds = [self.labels[model].get(SEED) for model in family]
            steps = [self.labels[model].get(axis or SEED) for model in family]
            kept = [
                index
                for index, column in enumerate(map(list, zip(*family.values(), strict=True)))
                if column != seeds and not (axis and _follows(column, steps))
            ]
            for model, numbers in family.items():
                groups.setdefault((kind, *(numbers[index] for index in kept)), []).append(model)
        return list(groups.values())

    def _words(self, model: str, axis: str | None) -> tuple[tuple[str, Label], ...]:
        """The labels that are words of the user's own, and not swept config keys."""
        return tuple(
            (name, value)
            for name, value in self.labels[model].items()
            if not _is_number(value)
            and name not in (axis, SEED)
            and json.dumps(value) not in self._origins[model]
        )


def _agreed(results: Sequence[StoredResult]) -> dict[str, Label]:
    """A label that differs among one model's results is the cell's, and not the model's."""
    values: dict[str, set[Label]] = {}
    for stored in results:
        for name, value in stored.result.run.labels.items():
            values.setdefault(name, set()).add(value)
    return {name: next(iter(values[name])) for name in sorted(values) if len(values[name]) == 1}


def _config(stored: StoredResult) -> str:
    options = stored.result.run.config.get("model")
    own = (
        {key: value for key, value in options.items() if key != "name"}
        if isinstance(options, Mapping)
        else {}
    )
    return json.dumps(own, sort_keys=True)


def _is_number(value: Label) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def _follows(values: Sequence[Label], causes: Sequence[Label]) -> bool:
    """Whether each cause has one value."""
    return len(set(zip(causes, values, strict=True))) == len(set(causes))


def _pattern(names: Sequence[str]) -> str:
    """What the names share, with a star for what differs: `run_epoch_*`."""
    pieces = [_NUMBER.split(name) for name in names]
    if len({tuple(own[::2]) for own in pieces}) == 1:
        return "".join(column[0] if len(set(column)) == 1 else "*" for column in zip(*pieces, strict=True))
    start = _shared_start(names).rstrip("0123456789")
    end = _shared_start([name[len(start) :][::-1] for name in names])[::-1].lstrip("0123456789")
    return f"{start}*{end}" if start or end else f"{names[0]} and others"


def _shared_start(texts: Sequence[str]) -> str:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in alike)
