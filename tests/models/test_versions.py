"""A built-in wrapper whose outputs change must raise its `version`, or users' cached scores would be reused."""

import inspect
import json
from pathlib import Path

import pytest

from vlbench.interfaces.model import Model

from doubles import families
from doubles.built_ins import SHARED_BASES, classes_of, name_of
from doubles.versions import hold_to_stored

CASES = families.version_cases()


def stored_file(compute):
    return Path(inspect.getfile(compute)).with_suffix(".json")


def test_every_wrapper_has_a_case():
    covered = {cls for cls, _ in CASES.values()}
    missing = [
        name_of(cls)
        for cls in classes_of(Model, "vlbench.models")
        if not inspect.isabstract(cls) and cls.__name__ not in SHARED_BASES and cls not in covered
    ]
    assert not missing, f"Add a @version_case in tests/doubles/families for each of these: {missing}"


def test_no_outputs_are_stored_without_a_case():
    files = Path(families.__file__).parent.glob("*.json")
    stored = {(file, name) for file in files for name in json.loads(file.read_text(encoding="utf-8"))}
    assert stored <= {(stored_file(compute), name) for name, (_, compute) in CASES.items()}


@pytest.mark.parametrize("name", CASES)
def test_the_outputs_are_those_of_the_version(name, request):
    cls, compute = CASES[name]
    hold_to_stored(stored_file(compute), name, cls, compute(request))
