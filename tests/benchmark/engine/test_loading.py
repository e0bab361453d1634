"""A wrapper is loaded once, and under the fingerprint that its scores are kept by."""

import copy
import gc
import pickle
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import pytest
import torch
from omegaconf import OmegaConf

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


class Config:
    def __init__(self, file):
        self.file, self.dtype = file, torch.float16


class ChoosesItsFile(Reads):
    """An epoch's number, the name or a config chooses the weights."""

    def __init__(self, config=None, name="a"):
        self.config, self.epoch, self.name, self.calls = config, 0, name, 0

    def load(self):
        file = getattr(self.config, "file", None) or f"{[self.name, 'b'][self.epoch]}.txt"
        self.network = torch.nn.Linear(1, 1)
        self.network.bias.data.fill_(float(Path(file).read_text()))

    def score(self, images, texts):
        self.calls += 1
        return super().score(images, texts)


def noted():
    return "changed after load()" in str(runs.result("m")["notes"])


@pytest.mark.parametrize("first", [score, by_hand])
@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize("change", [("epoch", 1), ("name", "b")])
def test_a_number_or_a_name_that_load_uses_points_a_wrapper_at_other_weights(change, trained, first):
    model = ChoosesItsFile()
    first(model)
    model.network.bias.data += 0.25 * trained
    setattr(model, *change)
    assert [(score(model), noted()) for _ in range(2)] == [(0.5 if trained else 0.75, trained)] * 2


@pytest.mark.parametrize(
    "make", [Config, SimpleNamespace, lambda file: OmegaConf.create({"file": file, "unused": "???"})]
)
@pytest.mark.parametrize(
    "point", [lambda config: setattr(config, "file", "b.txt"), lambda _: Path("a.txt").write_text("0.125")]
)
def test_a_change_within_a_config_is_noted_and_a_wrappers_own_counter_is_not(make, point):
    model = ChoosesItsFile(make(file="a.txt"))
    assert [(score(model), noted()) for _ in range(2)] == [(0.25, False)] * 2
    point(model.config)
    assert [(score(model), noted()) for _ in range(2)] == [(0.25, True)] * 2


def test_a_step_counter_never_has_training_loaded_over_even_if_that_cannot_be_seen():
    class Hidden(Reads):
        def load(self):
            super().load()
            self.head = SimpleNamespace(shift=torch.zeros(1))

        def score(self, images, texts):
            return [[value + self.head.shift.item() for value in row] for row in super().score(images, texts)]

    model = Hidden()
    model.step, model.losses = 0, []
    for step in range(3):
        assert score(model) == 0.25 + step / 8
        model.head.shift += 1 / 8
        model.step += 1
        model.losses.append(0.1)


def test_a_dataset_that_a_wrapper_holds_is_not_read():
    class Photos(Sequence):
        reads = 0

        def __len__(self):
            return 100_000

        def __getitem__(self, index):
            Photos.reads += 1

    model = Reads()
    model.photos = Photos()
    assert (score(model), Photos.reads) == (0.25, 0)
