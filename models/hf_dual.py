"""Any dual encoder of transformers: a model with `get_image_features` and `get_text_features`."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from vlbench.errors import UserError
from vlbench.interfaces.model import DualEncoder, Tokens
from vlbench.weights import Checkpoint, find_checkpoint, fingerprint_of

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

# Their text towers are causal or mask their padding. Any other is padded to full length, as in training.
_IGNORE_PADDING = ("clip", "align", "altclip", "chinese_clip", "vision-text-dual-encoder")
_SIGLIPS = ("siglip", "siglip2")


class HfDual(DualEncoder):
    """`checkpoint` is a hub name or a folder."""

    def __init__(self, checkpoint: str, revision: str | None = None) -> None:
        self.checkpoint, self.revision = str(checkpoint), revision

    @cached_property
    def _files(self) -> Checkpoint:
        return find_checkpoint(self.checkpoint, self.runtime, self.revision)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(self.runtime, "transformers dual encoder", self._files.digest)

    @cached_property
    def _network(self) -> Any:
        from transformers import AutoModel

        network = self._files.network(AutoModel, self.runtime, harmless=["*.position_ids"])
        if not (hasattr(network, "get_image_features") and hasattr(network, "get_text_features")):
            raise UserError(f"{self.checkpoint} is a {type(network).__name__}, which is not a dual encoder.")
        return network.requires_grad_(False)

    @cached_property
    def _tokenizer(self) -> Any:
        return self._files.tokenizer(padding_side="right")

    @cached_property
    def _image_processor(self) -> Any:
        return self._files.image_processor()

    @cached_property
    def _length(self) -> int:
        positions = self._network.config.get_text_config().max_position_embeddings
        return int(min(positions, self._tokenizer.model_max_length))

    def load(self) -> None:
        _ = self._network, self._tokenizer, self._image_processor

    def own_sigmoid(self) -> tuple[float, float] | None:
        if getattr(self._network, "logit_bias", None) is None:
            return None
        return float(self._network.logit_scale.double().exp()), float(self._network.logit_bias)

    def prepare_image(self, image: Image) -> Any:
        import torch

        inputs = {name: torch.as_tensor(value[0]) for name, value in self._image_processor([image]).items()}
        return inputs["pixel_values"] if len(inputs) == 1 else inputs

    def encode_images(self, images: list[Any]) -> torch.Tensor:
        import torch
        from PIL.Image import Image

        prepared = [self.prepare_image(image) if isinstance(image, Image) else image for image in images]
        named = [entry if isinstance(entry, dict) else {"pixel_values": entry} for entry in prepared]
        inputs = {
            name: torch.stack([entry[name] for entry in named]).to(self.runtime.device) for name in named[0]
        }
        inputs["pixel_values"] = inputs["pixel_values"].to(self.runtime.dtype)
        return _features(self._network.get_image_features(**inputs))

    def tokenize_texts(self, texts: list[str]) -> list[Tokens]:
        # One token more than fits tells whether a caption is cut.
        read = self._tokenize(texts, self._length + 1)["input_ids"]
        cut = [text for text, ids in zip(texts, read, strict=True) if len(ids) > self._length]
        shortened = iter(self._tokenize(cut, self._length)["input_ids"] if cut else ())
        return [
            Tokens(tuple(next(shortened)), True) if len(ids) > self._length else Tokens(tuple(ids))
            for ids in read
        ]

    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        kind = self._network.config.model_type
        padding = "longest" if kind in _IGNORE_PADDING else "max_length"
        inputs = self._tokenize(texts, self._length, padding=padding, return_tensors="pt").to(
            self.runtime.device
        )
        if kind not in _SIGLIPS:
            return _features(self._network.get_text_features(**inputs))
        from vlbench.models.siglip_text import encode_ids

        return encode_ids(self._network.text_model, inputs["input_ids"])

    def _tokenize(self, texts: list[str], length: int, **options: Any) -> Any:
        # SigLIP 2 was trained on lower case. Its checkpoints say so, but Gemma's tokenizer does not act on it.
        if self._network.config.model_type in _SIGLIPS and self._tokenizer.init_kwargs.get("do_lower_case"):
            texts = [text.lower() for text in texts]
        return self._tokenizer(texts, truncation=True, max_length=length, **options)


def _features(output: Any) -> torch.Tensor:
    features: torch.Tensor = getattr(output, "pooler_output", output)
    return features
