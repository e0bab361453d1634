"""What a wrapper, a task or a dataset declares about itself: its version, its origin and its optional methods."""

import inspect
import logging
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Generic, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")
ClassT = TypeVar("ClassT", bound=type)

_BUILT_IN: set[type] = set()
_RESULT_TYPES: dict[type, Any] = {dict: Mapping, list: list | tuple, str: str}


def built_in(cls: ClassT) -> ClassT:
    """Declare that a wrapper class, or a base of such classes, is part of vlbench. Subclasses do not inherit this.

    A built-in wrapper's constructor loads no weights, and its fingerprint and its optional methods describe
    only its own scoring methods.
    """
    _BUILT_IN.add(cls)
    return cls


def is_built_in(cls: object) -> bool:
    return isinstance(cls, type) and cls in _BUILT_IN


class overridable(Generic[T]):
    """A property that gives way to an attribute of the same name, so that a subclass can still assign one."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        return self if instance is None else self._compute(instance)  # type: ignore[return-value]


def version_of(thing: object) -> str | None:
    """Return the `version` that the object's own class states. A subclass inherits none, since its code differs."""
    version = getattr(thing, "version", None) if "version" in vars(type(thing)) else None
    return str(version) if isinstance(version, str | int | float) else None


def method_of(thing: object, name: str, arguments: int = 0) -> Callable[..., Any]:
    """Return the optional method `name`, which takes this many positional `arguments`.

    A user's class may be older than the method, and use its name for a list, a property or a method of its own.
    These are passed over in favour of the method of a base class.
    """
    own = getattr(thing, "__dict__", {}).get(name)
    if inspect.isroutine(own) and _accepts(own, arguments):
        return own
    for cls in type(thing).__mro__:
        member = vars(cls).get(name)
        if inspect.isfunction(member) or isinstance(member, staticmethod | classmethod):
            method: Callable[..., Any] = member.__get__(thing, type(thing))
            if _accepts(method, arguments):
                return method
    raise AttributeError(f"{type(thing).__name__} has no method {name}")


def stated_by(thing: object, name: str, kind: type) -> Any:
    """Call the optional method `name`, and return its result as a `kind`, which is `dict`, `list` or `str`.

    A method that returns something else is a user's own with another meaning, so the answer is then empty.
    """
    value = method_of(thing, name)()
    if isinstance(value, _RESULT_TYPES[kind]):
        return kind(value)
    _warn_of_other_meaning(type(thing).__name__, name, type(value).__name__, kind.__name__)
    return kind()


def _accepts(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except (TypeError, ValueError):
        return False
    return True


@cache
def _warn_of_other_meaning(owner: str, name: str, found: str, wanted: str) -> None:
    log.warning("%s.%s() returns a %s and not a %s, so vlbench does not use it.", owner, name, found, wanted)
