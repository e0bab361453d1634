"""A class that was written for the first release may use the name of any optional member that came later."""

from functools import cache

import numpy as np
import pytest
import torch

import vlbench
from vlbench.checks import check_model
from vlbench.engine.core import Engine
from vlbench.interfaces.declarations import stated_by
from vlbench.interfaces.model import Runtime
from vlbench.tasks.captions.demo import Demo

from doubles import toys
from doubles.zero_shot import TwoStage, write

WRAPPER_NAMES = (
    "labels", "notes", "checkpoints", "downloads", "shared_preprocessing", "heatmap", "retrieval_stages",
    "tamper_scores", "neutral_options", "checkpoint_options", "text_order", "version",
)  # fmt: skip
DATASET_NAMES = ("notes", "fingerprint", "version")
FORMS = ["attribute", "flag", "class attribute", "property", "other arguments", "other result", "later base"]


class Finds(vlbench.Detector):
    def classify(self, images):
        return ["tampered" if image.getpixel((0, 0))[0] % 2 else "real" for image in images]


def using(base, names, form):
    """Return an object of a subclass of `base` that has its own member under each of the names."""
    member = {
        "class attribute": ("cat", "dog"),
        "later base": ("cat", "dog"),
        "property": property(lambda self: {"cat": 0}),
        "other arguments": lambda self, a, b, c: 1 / 0,
        "other result": lambda self: 7,
    }.get(form)
    members = dict.fromkeys(names, member) if member else {}
    if form == "later base":
        return type("Old", (base, type("Mixin", (), members)), {})()
    thing = type("Old", (base,), members)()
    for name in () if member else names:
        setattr(thing, name, True if form == "flag" else ["cat", "dog"])
    return thing


def figures(model, task="itc", dataset="demo", **options):
    options |= {"num_samples": 0, "report": False, "overwrite": True, "max_items": 4, "model.name": "m"}
    result = vlbench.evaluate(model, task, dataset, **options)
    return result["metrics"], result["notes"], result["run"]["labels"], result["run"]["checkpoints"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("base", "task"), [(toys.Dual, "itc"), (toys.Pair, "itc"), (TwoStage, "retrieval"), (Finds, "pixar")]
)
def test_a_wrapper_scores_as_if_it_had_no_such_members(base, task, form):
    assert figures(using(base, WRAPPER_NAMES, form), task) == figures(base(), task)


@pytest.mark.parametrize("form", FORMS)
def test_a_dataset_is_scored_as_if_it_had_no_such_members(form):
    assert figures(toys.Pair(), dataset=using(Demo, DATASET_NAMES, form)) == figures(toys.Pair())


OLD_WRAPPER = f"""
from doubles import toys

class Old(toys.Pair):
    def __init__(self):
        super().__init__("v1")
        vars(self).update(dict.fromkeys({WRAPPER_NAMES}, ["cat", "dog"]))
"""


def test_a_dry_run_and_a_run_from_a_config_pass_them_over(cli):
    write("wrapper_with_lists.py", OLD_WRAPPER)
    write("my/model/old.yaml", "_target_: wrapper_with_lists.Old\nname: old\n")
    arguments = ["--config-dir", "my", "model=old", "max_items=2", "num_samples=0", "report=false"]
    for more in (["dry_run=true"], [], []):
        code, _, errors = cli(*arguments, *more)
        assert code == 0, errors


@pytest.mark.parametrize("form", ["attribute", "other arguments"])
def test_the_checks_and_the_heat_maps_pass_them_over(form):
    detector = using(Finds, [*WRAPPER_NAMES, "unmatched"], form)
    assert {finding.verdict for finding in check_model(Engine(detector, Runtime()))} == {"ok"}
    toys.write_pairs(images=1)
    explanation = vlbench.explain(using(toys.Pair, WRAPPER_NAMES, form), "0.png", ["a cat"])
    assert "occlusion" in explanation.method


def test_a_later_base_class_keeps_its_member():
    assert using(toys.Pair, ["labels"], "later base").labels == ("cat", "dog")


def test_a_torch_module_keeps_its_children_and_buffers():
    class Network(torch.nn.Module, vlbench.PairScorer):
        def __init__(self):
            super().__init__()
            self.register_buffer("labels", torch.tensor([0.25]))
            self.heatmap = torch.nn.Identity()

        def score(self, images, texts):
            return [[self.heatmap(self.labels).item()] * len(row) for row in texts]

    class Later(Network):
        def notes(self):
            return [*super().notes(), "It is constant."]

    assert figures(Network())[0] == figures(Later())[0]
    assert stated_by(Later(), "notes", list) == ["It is constant."]
    assert np.allclose(Network().score([None], [["a cat"]]), 0.25)


def test_a_decorated_method_is_still_called():
    class Cached(toys.Pair):
        @cache  # noqa: B019
        def notes(self):
            return ["A note."]

    assert "A note." in figures(Cached())[1]
