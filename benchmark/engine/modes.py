"""Puts every torch module that a wrapper uses in eval mode, and gives it its own mode back afterwards."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vlbench.engine.sharding import ShardingGuard
from vlbench.interfaces.declarations import is_built_in
from vlbench.interfaces.loads import modules_of


class EvalMode:
    """Modules are found in two ways, since each misses some.

    A search finds those that are used without being called, as by `network.encode_image(...)`. A hook on all
    calls finds those that are made later, or that lie beyond the search.
    """

    def __init__(self, *holders: object) -> None:
        self._modes: dict[int, tuple[Any, bool]] = {}
        found = modules_of(*holders)
        self._compiled = any(_is_compiled(module) for root in found for module in root.modules())
        self._guard = ShardingGuard(found, may_gather=not all(is_built_in(type(one)) for one in holders))
        for root in found:
            self._switch(root)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Also switch each module that this thread calls meanwhile."""
        # A new hook would have compiled code compiled again.
        if self._compiled or "torch" not in sys.modules:
            with self._guard.guarding():
                yield
            return
        import torch

        thread = threading.get_ident()

        def before_forward(module: Any, _: object) -> None:
            if not torch.compiler.is_compiling() and threading.get_ident() == thread:
                self._guard.before_forward(module)
                if _trains(module):
                    self._switch(module)

        with self._guard.guarding(), torch.nn.modules.module.register_module_forward_pre_hook(before_forward):
            yield

    def give_back(self) -> None:
        """Restore the modes through `train`, in which some layers drop what they have cached of their weights."""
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


def _trains(module: Any) -> bool:
    return bool(getattr(module, "training", False))  # A frozen TorchScript module has no mode.


def _is_compiled(module: Any) -> bool:
    return "_orig_mod" in module._modules or getattr(module, "_compiled_call_impl", None) is not None
