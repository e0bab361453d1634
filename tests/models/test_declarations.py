"""Every wrapper class of vlbench declares its origin, its version and the options that name its files."""

import inspect

import pytest

from vlbench.engine.methods import fingerprint_of
from vlbench.errors import UserError
from vlbench.interfaces.declarations import is_built_in
from vlbench.interfaces.model import Model
from vlbench.models.api.openai import OpenAI
from vlbench.models.blind_length import BlindLength
from vlbench.models.blind_words import BlindWords
from vlbench.models.clip import Clip
from vlbench.models.noise import Noise

from doubles.built_ins import SHARED_BASES, classes_of, name_of

WRAPPERS = {
    Noise: (),
    OpenAI: ("a-model", "http://127.0.0.1:1/v1"),
    Clip: ("ViT-B-32", "laion2b_s34b_b79k"),
}


def test_every_wrapper_class_is_declared_built_in():
    classes = classes_of(Model, "vlbench", "vlbench.models", "vlbench.tasks")
    assert len(classes) > 25
    assert [name_of(cls) for cls in classes if not is_built_in(cls)] == []


def test_every_concrete_wrapper_states_a_version_and_has_a_fingerprint():
    for cls in classes_of(Model, "vlbench.models"):
        if not inspect.isabstract(cls) and cls.__name__ not in SHARED_BASES:
            assert isinstance(vars(cls).get("version"), int), name_of(cls)
            assert cls.fingerprint is not None or cls in (BlindLength, BlindWords), name_of(cls)
            assert set(cls.checkpoint_options) <= set(inspect.signature(cls).parameters)


def test_a_wrapper_around_a_users_network_states_no_version():
    """Its version would vouch for weights and code that vlbench cannot see."""
    assert not any(hasattr(cls, "version") for cls in classes_of(Model, "vlbench.wrapping"))


@pytest.mark.parametrize("base", WRAPPERS)
def test_a_subclass_has_only_the_fingerprint_that_it_sets(base):
    class Inherits(base):
        version = 7

    class InClass(base):
        fingerprint = "mine"

    class Extends(base):
        @property
        def fingerprint(self):
            return super().fingerprint + " and mine"

    own = fingerprint_of(base(*WRAPPERS[base]))
    model = Inherits(*WRAPPERS[base])
    assert model.fingerprint == own and fingerprint_of(model) is None
    model.fingerprint = "set"
    assert fingerprint_of(model) == "set"
    assert fingerprint_of(InClass(*WRAPPERS[base])) == "mine"
    assert fingerprint_of(Extends(*WRAPPERS[base])) == f"{own} and mine"


def test_a_fingerprint_that_is_no_text_is_refused():
    class Mine(Model):
        def fingerprint(self):
            return "v1"

    with pytest.raises(UserError, match="must be a string attribute or property"):
        fingerprint_of(Mine())
