"""A wrapper is loaded once, and under the fingerprint that its scores are kept by."""

import copy
import gc
import pickle
import subprocess
import sys
import weakref
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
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


class Loads:
    load = Reads.load.__wrapped__


class MixesLoadIn(Loads, Reads):
    pass


@dataclass
class Unhashable(Reads):
    checkpoint: str = "a.txt"
    loads: int = 0


class CopiesItself(Reads):
    def __deepcopy__(self, memo):
        twin = type(self)()
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


class OnDevice(Reads):
    uses_device = True

    def load(self):
        super().load()
        self.network.to(self.runtime.device)
        self.processor = SimpleNamespace(size=SimpleNamespace(height=224))


def by_hand(model):
    model.load()


@pytest.mark.parametrize("first", [score, by_hand])
@pytest.mark.parametrize("wrapper", [Reads, FollowsItsFile, MixesLoadIn, Unhashable])
def test_an_untouched_wrapper_follows_its_checkpoint(wrapper, first):
    model = wrapper()
    first(model)
    model.checkpoint = Path("b.txt")
    assert score(model) == 0.75
    Path("b.txt").write_text("0.125")
    assert (score(model), model.loads) == (0.125, 3)
    assert vars(model).keys() == {"checkpoint", "loads", "network", "runtime"}


@pytest.mark.parametrize("first", [score, by_hand])
@pytest.mark.parametrize("wrapper", [Reads, MixesLoadIn])
def test_a_trained_wrapper_that_is_pointed_elsewhere_keeps_its_weights_and_says_so(wrapper, first):
    model = wrapper()
    first(model)
    model.network.bias.data += 0.25
    assert score(model) == 0.5 and not runs.result("m")["notes"]
    model.checkpoint = "b.txt"
    assert score(model) == 0.5
    assert f"The checkpoint of {wrapper.__name__} changed" in runs.result("m")["notes"][0]


def test_what_a_load_with_arguments_read_is_never_loaded_over():
    class Takes(Reads):
        def load(self, bias=None):
            super().load()
            self.network.bias.data.fill_(bias or 0.0)

    model = Takes()
    model.load(0.5)
    model.prompt = "a photo of"
    assert score(model) == 0.5


@pytest.mark.parametrize("first", [score, by_hand])
@pytest.mark.parametrize("wrapper", [Reads, Unhashable, CopiesItself])
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda m: pickle.loads(cloudpickle.dumps(m))]
)
def test_a_copy_is_loaded_if_its_original_is(wrapper, first, duplicate):
    model = wrapper()
    first(model)
    untouched = duplicate(copy.deepcopy(model))
    untouched.checkpoint = "b.txt"
    model.network.bias.data += 0.25
    assert (score(duplicate(model)), score(untouched), score(model)) == (0.5, 0.75, 0.5)


def test_the_record_neither_keeps_a_wrapper_alive_nor_passes_to_the_next():
    for _ in range(3):
        model = Reads()
        Engine(model, Runtime()).ready()
        assert model.loads == 1
        alive = weakref.ref(model)
        del model
        gc.collect()
        assert alive() is None


def test_an_edited_helper_is_not_lost_to_another_precision():
    model = OnDevice()
    model.load()
    model.processor.size.height = 336
    with pytest.raises(vlbench.UserError, match="already loaded on cpu in fp32"):
        Engine(model, Runtime("cpu", "bf16"))


def test_two_names_of_one_device_give_a_result():
    toys.write_pairs(images=2, rows_each=1)
    model = OnDevice()
    score(model)
    model.network.bias.data += 0.25
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    try:
        options = {"devices": ["cpu", "cpu:0"], "num_samples": 0, "overwrite": True, "model.name": "m"}
        vlbench.evaluate(model, dataset="pairs.csv", **options)
    finally:
        cloudpickle.unregister_pickle_by_value(sys.modules[__name__])
    assert [record["pos_score"] for record in runs.records("m")] == [0.5, 0.5]


ON_ANOTHER_RANK = """
import pickle
from pathlib import Path
from doubles import pretend_accelerator
from vlbench.engine.core import Engine
from vlbench.interfaces.model import Runtime

for model in pickle.loads(Path("models").read_bytes()):
    bias = Engine(model, Runtime("pretend")).ready().network.bias
    print(bias.device.type, bias.tolist()[0], model.processor.size.height, model.loads)
"""


def test_a_copy_on_another_device_is_loaded_again_or_else_moved():
    models = _, trained, edited = OnDevice(), OnDevice(), OnDevice()
    for model in models:
        Engine(model, Runtime()).ready()
    trained.network.bias.data += 0.25
    edited.processor.size.height = 336
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    try:
        Path("models").write_bytes(cloudpickle.dumps(models))
    finally:
        cloudpickle.unregister_pickle_by_value(sys.modules[__name__])
    done = subprocess.run(
        [sys.executable, "-c", ON_ANOTHER_RANK], env=runs.environment(), capture_output=True, text=True
    )
    expected = ["pretend 0.25 224 2", "pretend 0.5 224 1", "pretend 0.25 336 1"]
    assert done.stdout.splitlines() == expected, done.stderr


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


class ChoosesItsFile(Reads):
    """`choice` is whatever names the weights: an epoch's number, a dict or a namespace."""

    def __init__(self, choice, name="a"):
        self.choice, self.name, self.loads, self.calls = choice, name, 0, 0

    def load(self):
        choice = getattr(self.choice, "__dict__", self.choice)
        self.checkpoint = choice["file"] if isinstance(choice, dict) else f"{[self.name, 'b'][choice]}.txt"
        super().load()

    def score(self, images, texts):
        self.calls += 1
        return super().score(images, texts)


@pytest.mark.parametrize("first", [score, by_hand])
@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize(
    ("choice", "point"),
    [
        (0, lambda model: setattr(model, "choice", 1)),
        (0, lambda model: setattr(model, "name", "b")),
        ({"file": "a.txt"}, lambda model: model.choice.update(file="b.txt")),
        (SimpleNamespace(file="a.txt"), lambda model: setattr(model.choice, "file", "b.txt")),
    ],
)
def test_any_plain_attribute_may_point_a_wrapper_at_other_weights(choice, point, trained, first):
    model = ChoosesItsFile(copy.deepcopy(choice))
    first(model)
    model.network.bias.data += 0.25 * trained
    point(model)
    for _ in range(2):
        assert score(model) == (0.5 if trained else 0.75)
        assert ("changed after load()" in str(runs.result("m")["notes"])) == trained
    assert model.loads == 2 - trained


def test_a_file_that_a_namespace_names_is_followed_and_a_counter_is_no_change():
    class Configured(Reads):
        def __init__(self):
            self.args, self.calls = SimpleNamespace(file="a.txt"), 0

        def load(self):
            with Path("loads.log").open("a") as log:
                log.write(".")
            self.network = torch.nn.Linear(1, 1)
            self.network.bias.data.fill_(float(Path(self.args.file).read_text()))

        def score(self, images, texts):
            self.calls += 1
            return super().score(images, texts)

    model = Configured()
    assert [score(model), score(model), Path("loads.log").read_text()] == [0.25, 0.25, "."]
    Path("a.txt").write_text("0.125")
    assert [score(model), Path("loads.log").read_text()] == [0.125, ".."]
