"""The first release knew a hub model by its commit, so its result must not pass for one of changed weights."""

import json
from pathlib import Path

import pytest

import vlbench
from vlbench.models.clip import Clip

from doubles import toys
from doubles.tiny_clips import save_clip


def test_a_mix_does_not_replace_the_first_releases_result_of_the_unmixed_model(monkeypatch):
    def evaluate(**options):
        options |= {"model.arch": "tiny", "model.pretrained": "tuned.pt"}
        return vlbench.evaluate("clip", dataset="pairs.csv", num_samples=0, max_items=2, **options)

    monkeypatch.setattr(Clip, "checkpoints", lambda self: {"org/model": "c0ffee"})
    toys.write_pairs()
    save_clip("tiny", "base.pt")
    save_clip("tiny", "tuned.pt", seed=1)
    stored, path = evaluate(), Path("output/clip/itc/pairs.json")
    stored["run"] |= {"identity": None, "stated": None, "fingerprint": "of a commit"}
    path.write_text(json.dumps(stored))
    with pytest.raises(vlbench.UserError, match="holds a result of other weights"):
        evaluate(**{"model.mix_with": "base.pt", "model.alpha": 0.5})
    assert json.loads(path.read_text()) == stored
    assert evaluate()["run"]["identity"] is not None
