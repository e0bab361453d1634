"""The guard that the version tests of the wrappers, the tasks and the datasets share."""

from pathlib import Path

import pytest

from doubles.versions import STORE, hold_to_stored


def hold(version, outputs):
    hold_to_stored(Path("stored.json"), "toy", type("Toy", (), {"version": version}), outputs)


def test_other_outputs_are_stored_only_under_a_higher_version(monkeypatch):
    monkeypatch.setenv(STORE, "1")
    hold(1, {"scores": [0.5]})
    hold(1, {"scores": [0.500001]})
    for changed in ({"scores": [0.501]}, {"scores": [0.5, 0.5]}, {"scores": [0.5], "more": None}):
        with pytest.raises(pytest.fail.Exception, match="set version = 2"):
            hold(1, changed)
    hold(2, {"scores": [0.501]})
    with pytest.raises(pytest.fail.Exception, match="only goes up"):
        hold(1, {"scores": [0.5]})
    monkeypatch.delenv(STORE)
    hold(2, {"scores": [0.501]})
    with pytest.raises(pytest.fail.Exception, match=f"Nothing is stored for version 3 .* {STORE}=1"):
        hold(3, {"scores": [0.501]})
