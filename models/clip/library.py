"""open_clip, without the seconds that it takes to import torchvision, timm and transformers.

Its own towers, tokenizer and table of published weights need none of those, but its package imports them
all. So those modules are loaded, as they are, under another name. A later `import open_clip` is not affected.
"""

import importlib
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_NAME = "_light_open_clip"
_LIGHT = ("model", "transformer", "tokenizer", "convert", "pretrained")
_HEAVY = ("hf_model", "timm_model", "utils")


def package_folder() -> Path:
    spec = find_spec("open_clip")
    return Path(spec.origin or "" if spec else "").parent


def open_clip(whole: bool = False) -> Any:
    """The package. Unless it is imported already or `whole` is asked for, it has only its light modules."""
    if whole or "open_clip" in sys.modules:
        return importlib.import_module("open_clip")
    return _light()


@cache
def _light() -> ModuleType:
    from torch.nn.modules.utils import _pair

    package: Any = ModuleType(_NAME)
    package.__path__ = [str(package_folder())]
    sys.modules[_NAME] = package
    for name in _HEAVY:
        sys.modules[f"{_NAME}.{name}"] = _Deferred(name)
    vars(sys.modules[f"{_NAME}.utils"])["to_2tuple"] = _pair
    for name in _LIGHT:
        importlib.import_module(f"{_NAME}.{name}")
    package.download_pretrained = package.pretrained.download_pretrained
    return sys.modules[_NAME]


class _Deferred(ModuleType):
    """A module of the whole package, which is imported when one of its members is first called."""

    def __getattr__(self, member: str) -> Any:
        if member.startswith("__"):
            raise AttributeError(member)

        def call(*args: Any, **kwargs: Any) -> Any:
            return getattr(importlib.import_module(f"open_clip.{self.__name__}"), member)(*args, **kwargs)

        return call
