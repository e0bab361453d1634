"""A network is scored in eval mode wherever it is kept, and is given back as it came."""

import sys
from functools import cache
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import vlbench

from doubles import runs, toys

GLOBAL = None


class Network(nn.Module):
    """Gives 0.5 in eval mode. `predict` goes through no hook of the network's own."""

    def __init__(self):
        super().__init__()
        self.norm, self.frozen, self.cached = nn.BatchNorm1d(1), nn.Dropout().eval(), False

    def train(self, mode=True):
        self.cached &= not mode
        return super().train(mode)

    def predict(self):
        self.cached = True
        return self.norm(torch.full((2, 1), 0.5))[0].item() + 0.25 * self.training

    forward = predict


def wrapper(predict, **attributes):
    class Scorer(vlbench.PairScorer):
        def score(self, images, texts):
            return [[predict(self)] * len(row) for row in texts]

    model = Scorer()
    vars(model).update(attributes)
    return model


def in_a_global(network, monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "GLOBAL", network)
    return wrapper(lambda _: GLOBAL.predict())


def out_of_sight(network, monkeypatch):
    monkeypatch.setattr(toys, "hidden", network, raising=False)
    return wrapper(lambda _: eval("toys.hidden")())


PLACES = {
    "one level down": lambda net, _: wrapper(
        lambda m: m.trainer.net.predict(), trainer=SimpleNamespace(net=net)
    ),
    "in containers": lambda net, _: wrapper(lambda m: m.all["nets"][0].predict(), all={"nets": [net]}),
    "a bound method": lambda net, _: wrapper(lambda m: m.run(), run=net.predict),
    "a closure": lambda net, _: wrapper(lambda _: net.predict()),
    "a global": in_a_global,
    "out of sight": out_of_sight,
}


def scores(model):
    toys.write_pairs(images=2, rows_each=1)
    vlbench.evaluate(model, dataset="pairs.csv", num_samples=0, device="cpu")
    return [record["pos_score"] for record in runs.records("Scorer")]


@pytest.mark.parametrize("place", PLACES)
def test_a_network_is_scored_in_eval_mode_and_given_back(place, monkeypatch):
    network, bystander = Network(), Network()
    assert scores(PLACES[place](network, monkeypatch)) == pytest.approx([0.5, 0.5], abs=1e-5)
    assert network.norm.num_batches_tracked == 0
    assert [module.training for module in network.modules()] == [True, True, False]
    assert not network.cached
    assert bystander.training


def test_a_network_that_is_made_in_the_first_call_is_too():
    make = cache(Network)
    assert scores(wrapper(lambda _: make()())) == pytest.approx([0.5, 0.5], abs=1e-5)


def test_a_failed_run_gives_the_modes_back_and_leaves_no_hook():
    network = Network()
    with pytest.raises(vlbench.UserError, match="ZeroDivisionError"):
        scores(wrapper(lambda _: network() / 0))
    network()
    assert network.training


def test_a_compiled_network_is_compiled_once_for_all_batches():
    graphs = []
    network = torch.compile(
        nn.Sequential(nn.Dropout(), nn.ReLU()), backend=lambda graph, _: graphs.append(1) or graph
    )
    assert scores(wrapper(lambda _: network(torch.tensor(0.5)).item())) == [0.5, 0.5]
    assert (len(graphs), network.training) == (1, True)
