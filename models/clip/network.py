"""An open_clip model, loaded, with the preprocessing and the tokenizer that belong to it."""

import pickle
from typing import Any

import open_clip
import torch
from PIL.Image import Image
from torch.overrides import TorchFunctionMode

from vlbench.errors import UserError
from vlbench.interfaces.model import Runtime, Tokens
from vlbench.models.clip.source import Source, creation_arguments
from vlbench.models.clip.towers import Towers
from vlbench.models.pixels import normalised


class Network:
    def __init__(self, source: Source, tuned_from: str | None, runtime: Runtime) -> None:
        arguments = creation_arguments(source, tuned_from)
        try:
            with _SkipRandomStart():
                model = open_clip.create_model(**arguments, require_pretrained=True)
        except Exception as error:  # A foreign file can fail anywhere in open_clip's conversions.
            raise UserError(_explain(source, error)) from error
        self.towers = Towers(model.requires_grad_(False).eval().to(runtime.device, runtime.dtype))
        preprocessing = open_clip.transform.PreprocessCfg(**model.visual.preprocess_cfg)
        *self._resizing, _to_tensor, self._normalising = open_clip.transform.image_transform_v2(
            preprocessing, False
        ).transforms
        hub = source.repository is not None and source.repository.revision is not None
        name = f"hf-hub:{source.repository.source}" if source.repository and hub else arguments["model_name"]
        self.tokenizer = open_clip.get_tokenizer(name)
        if getattr(self.tokenizer, "reduction_fn", None) is not None:
            raise UserError(
                "This model's tokenizer drops words at random, so its scores could not be repeated."
            )

    def pixels(self, image: Image) -> torch.Tensor:
        for step in self._resizing:
            image = step(image)
        return normalised(image, self._normalising.mean, self._normalising.std)

    def tokens(self, texts: list[str]) -> list[Tokens]:
        length = self.tokenizer.context_length
        if type(self.tokenizer) is open_clip.SimpleTokenizer:
            read = [self.tokenizer.encode(text) for text in texts]
            return [Tokens(tuple(ids[: length - 2]), len(ids) > length - 2) for ids in read]
        # A caption was cut if, given room for one more token, it reads otherwise than with padding added.
        ids, longer = (self.tokenizer(texts, context_length=size).tolist() for size in (length, length + 1))
        padding = self.tokenizer([""], context_length=length)[0, -1]
        return [
            Tokens(tuple(row), bool(more[:-1] != row or more[-1] != padding))
            for row, more in zip(ids, longer, strict=True)
        ]


class _SkipRandomStart(TorchFunctionMode):
    """Drawing random weights takes longer than reading the real ones, which strictly replace them all."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in ("normal_", "uniform_", "kaiming_uniform_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)


def _explain(source: Source, error: Exception) -> str:
    name = source.file or source.tag or source.digest
    if isinstance(error, pickle.UnpicklingError) or "weights_only" in str(error):
        return (
            f"{name} is damaged, or holds more than tensors; pickled code is never run. "
            "Save only the model's state_dict, and give that file."
        )
    reason = " ".join(str(error).split())
    return (
        f"Cannot load {name} into the architecture {source.arch}: {reason[:300]}{'...' if len(reason) > 300 else ''} "
        "Check that the file is whole, and that model.arch is its architecture."
    )
