"""Finds vlbench's own classes, so that no test of all of them can forget a new one."""

import importlib
import inspect
import pkgutil
from functools import cache

SHARED_BASES = ("Configurable", "BuiltIn", "Mixable", "Pretrained")
"""The bases of wrappers that have no abstract method, though they score nothing."""


@cache
def classes_of(base, *packages):
    """Return the subclasses of `base` that are defined in these packages, in the order of their names."""
    found = set()
    for package in packages:
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if not module.name.endswith("__main__"):
                members = vars(importlib.import_module(module.name)).values()
                found |= {cls for cls in members if inspect.isclass(cls) and cls.__module__ == module.name}
    return sorted((cls for cls in found if issubclass(cls, base)), key=name_of)


def name_of(cls):
    return f"{cls.__module__}.{cls.__qualname__}"
