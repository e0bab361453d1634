"""A wrapper is loaded once, and under the fingerprint that its scores are kept by."""

from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

import vlbench
from vlbench.engine.core import Engine
from vlbench.interfaces.model import Runtime

from doubles import runs, toys


class Reads(vlbench.PairScorer):
    """As the docs have it: `load` reads the weights, with no guard."""

    uses_device = False

    def __init__(self, checkpoint="a.txt"):
        self.checkpoint, self.loads = checkpoint, 0

    def load(self):
        self.loads += 1
        self.network = torch.nn.Linear(1, 1)
        self.network.bias.data.fill_(float(Path(self.checkpoint).read_text()))

    def score(self, images, texts):
        return [[self.network(torch.zeros(1)).item()] * len(row) for row in texts]


class FollowsItsFile(Reads):
    @property
    def fingerprint(self):
        return Path(self.checkpoint).read_text()


@pytest.fixture(autouse=True)
def files(empty_folder):
    toys.write_pairs(images=1, rows_each=1)
    Path("a.txt").write_text("0.25")
    Path("b.txt").write_text("0.75")


def score(model):
    vlbench.evaluate(model, dataset="pairs.csv", num_samples=0, overwrite=True, **{"model.name": "m"})
    return runs.records("m")[0]["pos_score"]


@pytest.mark.parametrize("first", [score, Reads.load], ids=["evaluated", "loaded by hand"])
@pytest.mark.parametrize("renamed", [False, True])
def test_weights_trained_between_two_runs_are_kept(first, renamed):
    model = Reads()
    first(model)
    model.network.bias.data += 0.25
    if renamed:
        model.fingerprint = "step 2"
    assert (score(model), score(model), model.loads) == (0.5, 0.5, 1)


@pytest.mark.parametrize("trained", [False, True])
def test_weights_loaded_by_hand_are_loaded_again_for_another_precision_unless_trained(trained):
    model = Reads()
    model.load()
    model.network.bias.data += 0.25 * trained
    with pytest.raises(vlbench.UserError, match="already loaded") if trained else nullcontext():
        Engine(model, Runtime("cpu", "bf16")).ready()
    assert model.loads == 2 - trained


def test_an_untouched_wrapper_is_loaded_once():
    model = Reads()
    assert (score(model), score(model), model.loads) == (0.25, 0.25, 1)


@pytest.mark.parametrize("wrapper", [Reads, FollowsItsFile])
def test_an_untouched_wrapper_follows_its_checkpoint(wrapper):
    model = wrapper()
    assert score(model) == 0.25
    model.checkpoint = "b.txt"
    assert score(model) == 0.75
    Path("b.txt").write_text("0.125")
    assert score(model) == 0.125


def test_a_fingerprint_that_changes_during_load_stops_the_run_and_spoils_nothing():
    class Disturbed(FollowsItsFile):
        def load(self):
            if Path("b.txt").exists():
                Path("b.txt").replace("a.txt")
            super().load()

    model = Disturbed()
    with pytest.raises(vlbench.UserError, match="fingerprint of m changed"):
        score(model)
    Path("a.txt").write_text("0.25")
    assert (score(Disturbed()), score(model)) == (0.25, 0.25)


def test_a_fingerprint_may_be_set_by_load():
    class Late(Reads):
        def load(self):
            super().load()
            self.fingerprint = "known now"

    assert score(Late()) == 0.25


def test_a_part_loads_once_and_counts_as_its_whole():
    whole, helper = Engine(Reads(), Runtime("auto"), 3, "whole"), Reads()
    part = whole.part(helper)
    assert (whole.part(whole.model), whole.part(helper), whole.loaded) == (whole, part, False)
    assert (part.name, part.batch_size("score"), helper.network.training) == ("whole", 3, False)
    assert (whole.loaded, whole.load_seconds, whole.model.loads) == (True, part.load_seconds, 0)
    whole.close()
    assert helper.network.training
