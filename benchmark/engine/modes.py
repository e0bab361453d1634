"""Eval mode for every torch module that a wrapper uses, wherever it is kept, and its own mode back after."""

from __future__ import annotations

import gc
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from vlbench.interfaces.declarations import is_built_in

_MOST_OBJECTS = 50_000


class EvalMode:
    """Modules are found in two ways, since each misses some.

    A search finds those that are used without being called, as by `network.encode_image(...)`. A hook on all
    calls finds those that are made later, or that lie beyond the search.
    """

    def __init__(self, *holders: object) -> None:
        self._modes: dict[int, tuple[Any, bool]] = {}
        found = modules_of(*holders)
        self._compiled = any(_is_compiled(module) for root in found for module in root.modules())
        for root in found:
            self._switch(root)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Also switch each module that this thread calls meanwhile."""
        # A new hook would have compiled code compiled again.
        if self._compiled or "torch" not in sys.modules:
            yield
            return
        import torch

        thread = threading.get_ident()

        def before_forward(module: Any, _: object) -> None:
            if not torch.compiler.is_compiling() and threading.get_ident() == thread and _trains(module):
                self._switch(module)

        with torch.nn.modules.module.register_module_forward_pre_hook(before_forward):
            yield

    def give_back(self) -> None:
        """Through `train`, in which some layers drop what they have cached of their weights."""
        for module, training in self._modes.values():
            if _trains(module) != training:
                module.train(training)
        for module, training in self._modes.values():
            module.training = training
        self._modes.clear()

    def _switch(self, root: Any) -> None:
        if any(map(_trains, root.modules())):
            for module in root.modules():
                self._modes.setdefault(id(module), (module, _trains(module)))
            root.eval()


def modules_of(*holders: object) -> list[Any]:
    """The torch modules that the holders reach: by attributes, containers, closures and their code's globals."""
    if "torch" not in sys.modules:
        return []
    import torch

    classes = [cls for holder in holders for cls in type(holder).__mro__ if _may_name_networks(cls)]
    own_code = {cls.__module__ for cls in classes}
    waiting = deque([*holders, *(member for cls in classes for member in vars(cls).values())])
    seen: dict[int, object] = {}
    found = []
    while waiting and len(seen) < _MOST_OBJECTS:
        thing = waiting.popleft()
        kind = type(thing)
        if id(thing) in seen or issubclass(kind, type | ModuleType | FrameType | torch.Tensor):
            continue
        seen[id(thing)] = thing
        if issubclass(kind, torch.nn.Module):
            found.append(thing)
            if not any(thing is holder for holder in holders):
                continue
        if kind is FunctionType:
            waiting += _named_by(thing) if thing.__module__ in own_code else ()  # type: ignore[arg-type]
        else:
            waiting += filter(gc.is_tracked, gc.get_referents(thing)[:_MOST_OBJECTS])
    return found


def _named_by(function: FunctionType) -> list[object]:
    """Its closure, the globals that it names, and the attributes that it names of Python modules among them."""
    names, codes = set[str](), [function.__code__]
    for code in codes:
        names.update(code.co_names)
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    values = [function.__globals__.get(name) for name in names]
    values += [vars(value).get(name) for value in values if type(value) is ModuleType for name in names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Not yet assigned.
            values.append(cell.cell_contents)
    return values


def _may_name_networks(cls: type) -> bool:
    """The methods of vlbench, torch and the standard library name no network of the user's."""
    return not is_built_in(cls) and cls.__module__.partition(".")[0] not in (
        "torch",
        "builtins",
        "abc",
        "typing",
    )


def _trains(module: Any) -> bool:
    return bool(getattr(module, "training", False))  # A frozen TorchScript module has no mode.


def _is_compiled(module: Any) -> bool:
    return "_orig_mod" in module._modules or getattr(module, "_compiled_call_impl", None) is not None
