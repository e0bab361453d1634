"""A name that has moved is the same object in its old place."""

import importlib
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import vlbench
from vlbench.compat import moved

from doubles import toys

ERRORS = vlbench.UserError.__module__
BLIND = "vlbench.models.blind_length"


@pytest.fixture
def rows(monkeypatch):
    """Add rows to the table, and forget the modules that they made when the test ends."""
    before = set(sys.modules)

    def add(table):
        for old, new in table.items():
            monkeypatch.setitem(moved.MOVED, old, new)
        moved.install()

    yield add
    for name in set(sys.modules) - before:
        if name.startswith("vlbench.gone"):
            del sys.modules[name]
    vars(vlbench).pop("gone", None)


def test_every_row_leads_to_its_present_place():
    for old, new in moved.MOVED.items():
        assert (":" in old) == (":" in new) and new not in moved.MOVED, old
        there, here = pkgutil.resolve_name(old), pkgutil.resolve_name(new)
        if ":" in old:
            assert there is here, old
        else:
            assert not hasattr(there, "__file__"), f"{old} still exists, so list its names one by one"


def test_a_module_that_is_gone_imports_in_every_way(rows):
    rows({"vlbench.gone.deep.errors": ERRORS})
    assert vlbench.gone.deep.errors.UserError is vlbench.UserError
    for statement in (
        "import vlbench.gone.deep.errors; found = vlbench.gone.deep.errors.UserError",
        "from vlbench.gone.deep.errors import UserError as found",
        "from vlbench.gone.deep import errors; found = errors.UserError",
        "from vlbench.gone.deep.errors import *; found = UserError",
    ):
        names = {}
        exec(statement, names)
        assert names["found"] is vlbench.UserError
    assert pickle.loads(b"cvlbench.gone.deep.errors\nUserError\n.") is vlbench.UserError
    assert sys.modules[ERRORS].__spec__.name == ERRORS


def test_a_module_that_was_split_gives_each_name_from_its_own_place(rows):
    rows({"vlbench.gone": ERRORS, "vlbench.gone:Change": "vlbench:Edit"})
    from vlbench.gone import Change, UserError

    assert (Change, UserError) == (vlbench.Edit, vlbench.UserError)


def test_a_module_that_is_loaded_hands_over_a_name(rows):
    rows({f"{ERRORS}:Change": "vlbench:Edit"})
    assert importlib.import_module(ERRORS).Change is vlbench.Edit


def test_a_module_that_is_loaded_later_keeps_its_code_and_hands_over_a_name(rows, monkeypatch):
    Path("gone/inner/__pycache__").mkdir(parents=True)
    Path("gone/__init__.py").write_text("STAYED = 1")
    monkeypatch.setattr(vlbench, "__path__", [*vlbench.__path__, str(Path.cwd())])
    rows({"vlbench.gone:Change": "vlbench:Edit", "vlbench.gone.inner": ERRORS})
    from vlbench.gone import STAYED, Change
    from vlbench.gone.inner import UserError

    assert (STAYED, Change, UserError) == (1, vlbench.Edit, vlbench.UserError)


def test_a_config_may_name_the_old_place(rows):
    rows({"vlbench.gone.blind": BLIND})
    Path("my/model").mkdir(parents=True)
    Path("my/model/old.yaml").write_text("_target_: vlbench.gone.blind.BlindLength\nname: old\n")
    assert type(vlbench.load_model("old", config_dir="my")) is importlib.import_module(BLIND).BlindLength
    options = {"dataset": toys.write_pairs(images=2), "num_samples": 0, "report": False}
    old = vlbench.evaluate("old", config_dir="my", **options)
    assert old["total_acc"] == vlbench.evaluate("blind_length", **options)["total_acc"]


def test_a_name_that_never_existed_is_still_absent(rows):
    rows({"vlbench.gone.errors": ERRORS})
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("vlbench.gone.other")
    with pytest.raises(ImportError, match="Absent"):
        from vlbench.gone.errors import Absent  # noqa: F401


def test_importing_vlbench_imports_no_wrapper_task_or_torch():
    code = "import sys, vlbench; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"torch", "vlbench.models", "vlbench.tasks"}.isdisjoint(loaded.split())
