"""Holds each built-in class's outputs to those that were stored for its `version`."""

import inspect
import json
import math
import os

import pytest

from vlbench.engine.precision import TOLERANCES

from doubles.built_ins import name_of

STORE = "VLBENCH_STORE_OUTPUTS"
_TOLERANCE = TOLERANCES["fp32"].other_code


def register(cases, cls):
    """Return a decorator that adds a function to `cases` under its own name."""
    return lambda function: cases.setdefault(function.__name__, (cls, function))[1]


def assert_all_covered(cases, classes, file):
    """`cases` maps a name to (class, function). Classes are stored by these names, so they may move."""
    covered = {cls for cls, _ in cases.values()}
    missing = [name_of(cls) for cls in classes if not inspect.isabstract(cls) and cls not in covered]
    assert not missing, f"Add a case for each of these classes: {missing}"
    assert json.loads(file.read_text(encoding="utf-8")).keys() <= cases.keys(), "Remove the stored leftovers."


def hold_to_stored(file, name, cls, outputs):
    version = vars(cls).get("version")
    assert isinstance(version, int), f"State `version = 1` in the body of {name_of(cls)}."
    stored = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    earlier = stored.get(name, {"version": 0})
    outputs = json.loads(json.dumps(outputs), parse_float=lambda text: float(f"{float(text):.7g}"))
    how = f"run this test once with {STORE}=1, and commit {file.name}"
    if version == earlier["version"]:
        if difference := next(_differences(outputs, earlier["outputs"], "outputs"), None):
            pytest.fail(
                f"{name_of(cls)} has changed while its version has not: {difference}. Users' stored scores "
                f"would be reused. If the change is meant, set version = {version + 1}, {how}."
            )
    elif version < earlier["version"]:
        pytest.fail(f"{name_of(cls)} has had the version {earlier['version']}. A version only goes up.")
    elif os.environ.get(STORE) == "1":
        stored[name] = {"version": version, "outputs": outputs}
        lines = [f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in sorted(stored.items())]
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    else:
        pytest.fail(
            f"Nothing is stored for version {version} of {name_of(cls)}. To store its outputs, {how}."
        )


def _differences(now, then, place):
    if isinstance(now, dict) and isinstance(then, dict):
        for key in now | then:
            yield from _differences(now.get(key, "absent"), then.get(key, "absent"), f"{place}.{key}")
    elif isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        for index, pair in enumerate(zip(now, then, strict=True)):
            yield from _differences(*pair, f"{place}[{index}]")
    elif isinstance(now, float) and isinstance(then, float):
        if not math.isclose(now, then, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE):
            yield f"{place} is {now}, and was {then}"
    elif now != then:
        yield f"{place} is {now!r:.200}, and was {then!r:.200}"
