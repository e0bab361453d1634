"""What says that two runs had the same model."""

import inspect
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from vlbench.errors import UserError, failure_of
from vlbench.interfaces.model import Model
from vlbench.legacy import LegacyScorer
from vlbench.store import key_of

_LIBRARIES = ("vlbench", "torch", "transformers", "open-clip-torch", "timm", "pillow", "numpy", "hydra-core")
_BUILT_IN = "vlbench.models."


def wrapper_of(model: Model) -> object:
    """The object that its author wrote."""
    return model.wrapper if isinstance(model, LegacyScorer) else model


def class_name(thing: object) -> str:
    return f"{type(thing).__module__}.{type(thing).__qualname__}"


def defined_in(thing: object, attribute: str) -> type:
    """The class from which `thing` has an attribute."""
    return next((cls for cls in type(thing).__mro__ if attribute in vars(cls)), type(thing))


def fingerprint_of(model: Model) -> str | None:
    """None too for a user's subclass of one of our wrappers: our fingerprint does not cover their code."""
    inherited = defined_in(model, "fingerprint").__module__.startswith(_BUILT_IN)
    if inherited and not type(model).__module__.startswith(_BUILT_IN):
        return None
    with failure_of(f"{type(model).__name__}.fingerprint"):
        value = model.fingerprint
    if value is not None and not isinstance(value, str):
        raise UserError(f"{type(model).__name__}.fingerprint must be a string attribute or property.")
    return value or None


def cache_namespace(model: Model, fingerprint: str) -> str:
    """An upgrade may correct one of our wrappers, so their entries are also tied to the code that made them."""
    # Two classes may well both call themselves "v1".
    parts = [class_name(wrapper_of(model)), fingerprint, model.runtime.precision]
    if type(model).__module__.startswith(_BUILT_IN):
        parts += [_built_in_code(), *map(str, versions().items())]
    return key_of(*parts).hex()


def code_of(thing: object) -> str:
    """A hash of the source files of an object's classes, as far as they can be found."""
    sources = []
    for cls in type(thing).__mro__:
        with suppress(TypeError, OSError):
            sources.append(Path(inspect.getfile(cls)).read_bytes())
    return key_of(class_name(thing), *sources).hex()


@cache
def versions() -> dict[str, str]:
    found = {"python": sys.version.split()[0]}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


@cache
def _built_in_code() -> str:
    folder = Path(sys.modules[_BUILT_IN.rstrip(".")].__path__[0])
    return key_of(*(path.read_bytes() for path in sorted(folder.rglob("*.py")))).hex()
