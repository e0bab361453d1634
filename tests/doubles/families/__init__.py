"""One file for each family of built-in wrappers. The contract test, the version test and tools/gpu find them.

`@tiny(NAME)` marks a function that writes a tiny model into a folder, and returns the config's options that
select it. A function that must keep a server running yields them. NAME is a model config, and after a space
whatever sets the case apart. A preset without a tiny model of its own takes the first of the config that it extends.

`@version_case(CLASS)` marks a function that takes pytest's `request` and returns a wrapper class's outputs. They
are stored in the JSON file that has the family's name.
"""

import importlib
import inspect
import pkgutil
from contextlib import contextmanager, nullcontext
from functools import cache, partial

import torch
import yaml

from vlbench.config import catalog
from vlbench.config.building import target_of

from doubles.versions import register

_TINY_MODELS, _VERSION_CASES = {}, {}
version_case = partial(register, _VERSION_CASES)


def tiny(name):
    def mark(write):
        assert name not in _TINY_MODELS, f"Two tiny models have the name {name}."
        _TINY_MODELS[name] = write
        return write

    return mark


def version_cases():
    """Return the class and the function of every case, by the function's name."""
    _import_families()
    return _VERSION_CASES


def tiny_names():
    _import_families()
    return list(_TINY_MODELS)


def tiny_names_of(config):
    return [name for name in tiny_names() if name.split()[0] == config]


def tiny_model(name, folder):
    """Write the tiny model of a case or a config. Return a context manager that gives its options."""
    config = name
    while not (names := [name] if name in tiny_names() else tiny_names_of(config)):
        assert parent_of(config), (
            f"model={name} has no tiny model. Mark a function that writes one with @tiny({config!r}), "
            "in a file of tests/doubles/families."
        )
        config = parent_of(config)
    write = _TINY_MODELS[names[0]]
    torch.manual_seed(0)
    return contextmanager(write)(folder) if inspect.isgeneratorfunction(write) else nullcontext(write(folder))


def parent_of(config):
    """Return the config that a preset extends, or None."""
    return _read(config).get("defaults", [None])[0]


def wrapper_class(config):
    values = _read(config)
    return target_of("model", values) if "_target_" in values else wrapper_class(parent_of(config))


def _read(config):
    return yaml.safe_load(catalog.entries("model")[config].read_text(encoding="utf-8"))


@cache
def _import_families():
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)
