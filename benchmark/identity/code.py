"""The code and the libraries behind a score."""

import inspect
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

from vlbench.storage.cache import key_of

_PACKAGE = "vlbench"
_RECORDED = (_PACKAGE, "torch", "transformers", "open-clip-torch", "timm", "pillow", "numpy", "hydra-core")
DECODERS = ("pillow", "pillow-heif")
"""The libraries that turn a file into pixels, for any wrapper."""
NETWORKS = (
    "torch", "torchvision", "transformers", "open-clip-torch", "timm", "peft", "numpy",
    "tokenizers", "sentencepiece", "ftfy", "regex",
)  # fmt: skip
"""The libraries that the built-in wrappers prepare, tokenize and score with."""
_IMPORT = re.compile(rf"^\s*from ({_PACKAGE}[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def class_name(thing: object) -> str:
    return f"{type(thing).__module__}.{type(thing).__qualname__}"


def defined_in(thing: object, attribute: str) -> type:
    """The class from which `thing` has an attribute."""
    return next((cls for cls in type(thing).__mro__ if attribute in vars(cls)), type(thing))


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith(f"{_PACKAGE}.")


def code_of(thing: object) -> str:
    """A hash of the source of an object's classes, with the modules of vlbench that they import."""
    classes = type(thing).__mro__
    sources = []
    for cls in classes:
        with suppress(TypeError, OSError):
            sources.append(b"" if is_ours(cls) else Path(inspect.getfile(cls)).read_bytes())
    ours = code_of_modules(*(cls.__module__ for cls in classes if is_ours(cls)))
    return key_of(class_name(thing), ours, *sources).hex()


def code_of_wrapper(cls: type) -> str:
    """A hash of the modules that a built-in wrapper runs. Its neighbours' code does not count."""
    modules = [base.__module__ for base in cls.__mro__ if is_ours(base)]
    family = ".".join(cls.__module__.split(".")[:2])
    return code_of_modules(*modules, within=(family, f"{_PACKAGE}.weights"))


@cache
def code_of_modules(*names: str, within: tuple[str, ...] = (_PACKAGE,)) -> str:
    """A hash of some of our modules, and of all those `within` that they import. None is run."""
    sources: dict[str, bytes] = {}
    waiting = [name for name in names if name.startswith(within)]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], imported = _module(name)
            waiting += [other for other in imported if other.startswith(within)]
    return key_of(*(source for _, source in sorted(sources.items()))).hex()


@cache
def _module(name: str) -> tuple[bytes, list[str]]:
    """Its source, empty if it is no module, and the names that it imports, inside functions too."""
    parts = name.split(".")[1:]
    # The package is made of several folders, each of which is one of its subpackages.
    inside = Path(sys.modules[_PACKAGE].__path__[0], *parts[:1])
    if len(parts) > 1 and not (inside.is_dir() or inside.with_suffix(".py").is_file()):
        inside = Path(import_module(f"{_PACKAGE}.{parts[0]}").__path__[0])
    path = inside.joinpath(*parts[1:])
    file = next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)
    source = file.read_bytes() if file else b""
    imported = [
        other
        for module, names in _IMPORT.findall(source.decode())
        for other in (module, *(f"{module}.{name}" for name in re.findall(r"\w+", names)))
        if other != _PACKAGE
    ]
    return source, imported


def versions(libraries: Iterable[str] | None = None) -> dict[str, str]:
    """Of the installed `libraries`; by default, of Python and those that a result records."""
    found = {} if libraries else {"python": sys.version.split()[0]}
    return found | {name: version for name in libraries or _RECORDED if (version := _version(name))}


@cache
def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None
