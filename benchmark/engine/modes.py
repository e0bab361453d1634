"""Puts every torch module that a wrapper uses in eval mode, and gives it its own mode back afterwards.

Every wrapper's modules pass through here, so this is also where a trainer's sharded ones are refused.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.loads import modules_of

_FSDP, _ZERO = "FSDP or tensor parallelism", "DeepSpeed's ZeRO stage 3"
_GATHERING = {
    _FSDP: "get_model_state_dict(model, options=StateDictOptions(full_state_dict=True)), "
    "from torch.distributed.checkpoint.state_dict",
    _ZERO: "copy it within deepspeed.zero.GatheredParameters(list(model.parameters()))",
}


class EvalMode:
    """Modules are found in two ways, since each misses some.

    A search finds those that are used without being called, as by `network.encode_image(...)`. A hook on all
    calls finds those that are made later, or that lie beyond the search.
    """

    def __init__(self, *holders: object) -> None:
        self._modes: dict[int, tuple[Any, bool]] = {}
        found = modules_of(*holders)
        self._compiled = any(_is_compiled(module) for root in found for module in root.modules())
        self._whole: set[int] = set()
        # A wrapper may hold a sharded model beside the copy that it scores. Then only a call tells which is used.
        weighty = [root for root in found if next(root.parameters(), None) is not None]
        if weighty and all(map(_sharder, weighty)):
            self._refuse_sharded(weighty[0])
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
            if not torch.compiler.is_compiling() and threading.get_ident() == thread:
                self._refuse_sharded(module)
                if _trains(module):
                    self._switch(module)

        with torch.nn.modules.module.register_module_forward_pre_hook(before_forward):
            yield

    def give_back(self) -> None:
        """Restore the modes through `train`, in which some layers drop what they have cached of their weights."""
        for module, training in self._modes.values():
            if _trains(module) != training:
                module.train(training)
        for module, training in self._modes.values():
            module.training = training
        self._modes.clear()

    def _refuse_sharded(self, root: Any) -> None:
        if id(root) in self._whole:
            return
        if sharder := _sharder(root):
            raise UserError(
                f"The parameters of {type(root).__name__} are sharded by {sharder}, so each forward pass would wait "
                "for every rank. Load the full state dict into an unsharded copy, and score that. Every rank must "
                f"take part in gathering it: {_GATHERING[sharder]}. Or score a saved checkpoint with the vlbench "
                "command."
            )
        self._whole.update(map(id, root.modules()))

    def _switch(self, root: Any) -> None:
        if any(map(_trains, root.modules())):
            for module in root.modules():
                self._modes.setdefault(id(module), (module, _trains(module)))
            root.eval()


def _sharder(module: Any) -> str | None:
    """Return what has sharded the module's parameters, if anything has."""
    for parameter in module.parameters():
        if type(parameter).__name__ == "DTensor":
            return _FSDP
        if hasattr(parameter, "ds_id"):
            return _ZERO
    return None


def _trains(module: Any) -> bool:
    return bool(getattr(module, "training", False))  # A frozen TorchScript module has no mode.


def _is_compiled(module: Any) -> bool:
    return "_orig_mod" in module._modules or getattr(module, "_compiled_call_impl", None) is not None
