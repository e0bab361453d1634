"""Labels for the results of earlier releases, which stored no method, and misread some steps and seeds."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from vlbench.config.values import leaves
from vlbench.results import labels as rules
from vlbench.results.schema import EVALUATION_SEED, Label, Result, Run, StatedLabels

_FORMER_MENTIONS = {
    label: re.compile(rf"(?<![a-z])(?:{words})[-_=]?(\d{{1,18}})(k?)(?![a-z\d]|\.\d)", re.I)
    for label, words in (
        ("step", "step|steps|iter|iteration|checkpoint|ckpt"),
        ("epoch", "epoch|ep"),
        ("seed", "seed"),
    )
}


def with_labels(result: Result, folder: str) -> Result:
    """Return a result with today's labels. `folder` is the name of its model's folder."""
    run = result.run
    if run.stated is not None:
        return result
    stated, paths = _stated_labels(run, folder), _paths(run)
    key = rules.checkpoint_key(paths)
    path = paths.get(key or "")
    given = {name: stated[name] for name in stated if name == "method" or name in _typed_counts(run)}
    labels = _labels(run, folder, stated, key, path and path.replace("\\", "/"))
    return replace(result, run=replace(run, labels=labels, stated=StatedLabels(given=given), checkpoint=path))


def _stated_labels(run: Run, folder: str) -> dict[str, Label]:
    """Return those of an earlier result's labels that the user gave, or that its checkpoint's content stated."""
    inferred = [_former_counts(path) for path in _paths(run).values()]
    given = run.config.get("labels")
    given = given if isinstance(given, dict) else {}
    stated = {
        name: value
        for name, value in run.labels.items()
        if name in given or not any(name in counts and counts[name] == value for counts in inferred)
    }
    # An Evaluator's keyword `seed` names a folder just as a swept seed does.
    by_evaluator = _options(run).keys() <= {"_target_", "name"} and run.config.get("cache_dir") is None
    seed = run.config.get("seed")
    if given.get("seed", "") == seed and re.search(rf"_seed-{seed}(_|$)", folder) and not by_evaluator:
        stated[EVALUATION_SEED] = stated.pop("seed", seed)
    return stated


def _typed_counts(run: Run) -> set[str]:
    given = run.config.get("labels")
    return given.keys() & rules.COUNTS if isinstance(given, dict) else set()


def _labels(
    run: Run, folder: str, stated: dict[str, Label], key: str | None, path: str | None
) -> dict[str, Label]:
    labels: dict[str, Label] = {**rules.counts_in(path or ""), **stated}
    swept = {
        name.removeprefix("model."): value
        for name, value in stated.items()
        if name.startswith("model.") and name != f"model.{key}"
    }
    labels = rules.with_step(rules.with_options(labels, swept))
    name = str(_options(run).get("name") or re.split(r"_\w+-", folder)[0])
    if labels.get("method") is not None:
        method = str(labels["method"])
    elif path and (labels.keys() & rules.COUNTS or any(label.startswith("model.") for label in stated)):
        method = rules.method_in(path, labels) or name
    elif labels:
        method = rules.without_counts(name, labels) or "model"
    else:
        method = folder
    return labels | {"method": method}


def _options(run: Run) -> Mapping[str, Any]:
    options = run.config.get("model")
    return options if isinstance(options, dict) else {}


def _paths(run: Run) -> dict[str, str]:
    """Return the options that held paths. The files need not be on this machine, so the result has to tell."""
    return {
        key: value
        for key, value in leaves(dict(_options(run)))
        if key not in ("name", "_target_")
        and isinstance(value, str)
        and "://" not in value
        and (
            run.checkpoints.get(value, "") is None
            or rules.has_weights_suffix(value)
            or _former_counts(value).items() & run.labels.items()
        )
    }


def _former_counts(path: str) -> dict[str, int]:
    """Return what 543e2b5 read in a path: the last mention of each count, in whichever part."""
    counts = {
        label: int(digits) * (1000 if thousands else 1)
        for label, pattern in _FORMER_MENTIONS.items()
        for digits, thousands in pattern.findall(path)
    }
    return {"step": counts["epoch"], **counts} if "epoch" in counts else counts
