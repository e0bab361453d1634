"""What a wrapper, a task or a dataset declares about itself: its version, origin, options and optional methods."""

import dataclasses
import inspect
import logging
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence, Set
from enum import Enum
from functools import cache, partial, partialmethod
from numbers import Number
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")
ClassT = TypeVar("ClassT", bound=type)

_SINGLE = str | bytes | Number | PurePath | Enum
_CONTAINER = Mapping | Sequence | Set
_DEEPEST_ATTRIBUTE = 8
_BUILT_IN: set[type] = set()
_RESULT_TYPES: dict[type, Any] = {dict: Mapping, list: list | tuple, str: str}
# The first release had none of these methods, so a wrapper that was written for it may use their names.
_LATER_METHODS = (
    "labels", "notes", "checkpoints", "downloads", "shared_preprocessing", "heatmap", "retrieval_stages",
    "tamper_scores",
)  # fmt: skip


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


def neutral_options_of(thing: object) -> list[str]:
    names = getattr(thing, "neutral_options", ())
    return [name for name in names if isinstance(name, str)] if isinstance(names, tuple | list | set) else []


def takes_name(thing: object) -> bool:
    """Return True if `name` is an option of the object's constructor, and so may do more than name its results."""
    return "name" in inspect.signature(type(thing).__init__).parameters


def plain_attributes(model: object) -> dict[str, Any]:
    """Return the plain part of a wrapper's attributes, without those that vlbench and torch set."""
    slots = [name for cls in type(model).__mro__ for name in vars(cls).get("__slots__", ())]
    values = {name: getattr(model, name, None) for name in slots} | vars(model)
    own = {name: value for name, value in values.items() if name not in ("runtime", "training")}
    return dict(plain_part(own))


def plain_part(value: Any, visit: Callable[[Any], object] | None = None, depth: int = 0) -> Any:
    """Return numbers, texts, paths and containers of them as JSON values. Anything else becomes None.

    An object such as a Namespace is a container if it holds only such values. `visit` gets each single value.
    """
    if isinstance(value, _SINGLE):
        if visit:
            visit(value)
        return repr(value)
    if depth >= _DEEPEST_ATTRIBUTE:
        return None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    elif not isinstance(value, _CONTAINER) and _is_namespace(value):
        value = vars(value)
    if isinstance(value, Mapping):
        entries = ((str(key), plain_part(entry, visit, depth + 1)) for key, entry in value.items())
        return {key: entry for key, entry in entries if entry is not None}
    if isinstance(value, Sequence | Set):
        parts = [plain_part(entry, visit, depth + 1) for entry in value]
        return sorted(parts, key=repr) if isinstance(value, Set) else parts
    return None


def method_of(thing: object, name: str, arguments: int = 0) -> Callable[..., Any]:
    """Return the optional method `name`, which takes this many positional `arguments`.

    A user's class may be older than the method, and use its name for a list, a property or a method of its own.
    These are passed over in favour of the method of a base class.
    """
    return _find_method(thing, name, arguments)[1]


def owner_of_method(thing: object, name: str, arguments: int = 0) -> object:
    """Return the class that `method_of` takes the method from, or the object if it was set on that."""
    return _find_method(thing, name, arguments)[0]


def offered_by(thing: object, name: str, kind: type[T]) -> T | None:
    """Call the optional method `name`, which returns a `kind` or None. Any other result counts as None."""
    value = method_of(thing, name)()
    if value is None or isinstance(value, kind):
        return value
    _warn_of_other_meaning(type(thing).__name__, name, type(value).__name__, kind.__name__)
    return None


def stated_by(thing: object, name: str, kind: type) -> Any:
    """Call the optional method `name`, and return its result as a `kind`, which is `dict`, `list` or `str`.

    A method that returns something else is a user's own with another meaning, so the answer is then empty.
    """
    value = method_of(thing, name)()
    if isinstance(value, _RESULT_TYPES[kind]):
        return kind(value)
    _warn_of_other_meaning(type(thing).__name__, name, type(value).__name__, kind.__name__)
    return kind()


def unshadow_users_members(cls: type) -> None:
    """Keep the defaults of the later methods from hiding a user's members of the same names.

    Python would find a default before the member of a later base class, and before what `__getattr__` serves,
    such as a torch module's children and buffers.
    """
    for name in _LATER_METHODS:
        owners = [base for base in cls.__mro__ if name in vars(base)]
        if owners and is_built_in(owners[0]) and not any(map(is_built_in, owners[1:])):
            if len(owners) > 1:
                setattr(cls, name, vars(owners[1])[name])
            elif hasattr(cls, "__getattr__"):
                setattr(cls, name, _LeftToGetattr(vars(owners[0])[name]))


class _LeftToGetattr:
    """Hides a default method, except from a subclass that overrides it and calls `super()`."""

    def __init__(self, default: Any) -> None:
        self._default = default

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is not None and inspect.getattr_static(type(instance), self._default.__name__) is self:
            raise AttributeError(self._default.__name__)
        return self._default.__get__(instance, owner)


def _is_namespace(value: object) -> bool:
    if isinstance(value, Namespace | SimpleNamespace):
        return True
    held = [] if callable(value) else list(getattr(value, "__dict__", {}).values())
    return bool(held) and all(one is None or isinstance(one, _SINGLE | _CONTAINER) for one in held)


def _find_method(thing: object, name: str, arguments: int) -> tuple[object, Callable[..., Any]]:
    own: Any = getattr(thing, "__dict__", {}).get(name)
    if (inspect.isroutine(own) or isinstance(own, partial)) and _accepts(own, arguments):
        return thing, own
    for cls in type(thing).__mro__:
        member: Any = vars(cls).get(name)
        if isinstance(member, classmethod | partialmethod) or (
            callable(member) and hasattr(member, "__get__")
        ):
            method = member.__get__(thing, type(thing))
            if _accepts(method, arguments):
                return cls, method
    raise AttributeError(f"{type(thing).__name__} has no method {name}")


def _accepts(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except (TypeError, ValueError):
        return False
    return True


@cache
def _warn_of_other_meaning(owner: str, name: str, found: str, wanted: str) -> None:
    log.warning("%s.%s() returns a %s and not a %s, so vlbench does not use it.", owner, name, found, wanted)
