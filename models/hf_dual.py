"""Any dual encoder of transformers: a model with `get_image_features` and `get_text_features`."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from vlbench.errors import UserError
from vlbench.interfaces.declarations import built_in
from vlbench.interfaces.model import DualEncoder, Tokens
from vlbench.models.common.built_in import PROBE_CAPTIONS, loading
from vlbench.models.common.pretrained import Pretrained

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

    from vlbench.interfaces.heatmap import Heatmap, Margin
    from vlbench.interfaces.preprocessing import Preprocessing

# Their text towers are causal or mask their padding. Any other is padded to full length, as in training.
_IGNORE_PADDING = ("clip", "align", "altclip", "chinese_clip", "vision-text-dual-encoder")
_SIGLIPS = ("siglip", "siglip2")


@built_in
class HfDual(Pretrained, DualEncoder):
    """`checkpoint` is a hub name or a folder. `base` gives what it lacks: see `Pretrained`."""

    version = 1
    config_name = "hf_dual"

    def _identity(self) -> tuple[Any, ...]:
        return "transformers dual encoder", *self._weights_and()

    @cached_property
    def _network(self) -> Any:
        from transformers import AutoModel

        network = self._load_network(AutoModel, harmless=["*.position_ids"])
        if not (hasattr(network, "get_image_features") and hasattr(network, "get_text_features")):
            raise UserError(f"{self.checkpoint} is a {type(network).__name__}, which is not a dual encoder.")
        return network

    @cached_property
    def _tokenizer(self) -> Any:
        return self._source_of("tokenizer").tokenizer(padding_side="right")

    @cached_property
    def _image_processor(self) -> Any:
        return self._source_of("image processor").image_processor()

    @cached_property
    def _preprocessing(self) -> Preprocessing:
        from vlbench.models.common.hf_pixels import processor_preprocessing

        return processor_preprocessing(self._image_processor, self.shortcuts)

    @cached_property
    def _length(self) -> int:
        positions = self._network.config.get_text_config().max_position_embeddings
        return int(min(positions, self._tokenizer.model_max_length))

    @cached_property
    def _text_shortcut(self) -> bool:
        from vlbench.models.common import siglip_text

        if self._network.config.model_type not in _SIGLIPS or not siglip_text.layers_of(
            self._network.text_model
        ):
            return False
        probe = list(PROBE_CAPTIONS)
        return self._proves(
            "the text tower",
            lambda: self._encode_texts(probe, True),
            lambda: self._encode_texts(probe, False),
        )

    def load(self) -> None:
        with loading():
            _ = self._network, self._tokenizer, self._preprocessing, self._text_shortcut

    def own_sigmoid(self) -> tuple[float, float] | None:
        if getattr(self._network, "logit_bias", None) is None:
            return None
        return float(self._network.logit_scale.cpu().double().exp()), float(self._network.logit_bias)

    def shared_preprocessing(self) -> Preprocessing:
        return self._preprocessing

    def prepare_image(self, image: Image) -> Any:
        return self._preprocessing(image)

    def encode_images(self, images: list[Any]) -> torch.Tensor:
        import torch

        from vlbench.models.common.pixels import prepared

        named = [one if isinstance(one, dict) else {"pixel_values": one} for one in prepared(self, images)]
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
        return self._encode_texts(texts, self._text_shortcut)

    def heatmap(self, image: Image, margin: Margin) -> Heatmap | None:
        from vlbench.explaining.towers import transformers_map

        return transformers_map(self._network, self._image_processor, image, margin)

    def _encode_texts(self, texts: list[str], shortcut: bool) -> torch.Tensor:
        from vlbench.models.common import siglip_text

        kind = self._network.config.model_type
        padding = "longest" if kind in _IGNORE_PADDING else "max_length"
        inputs = self._tokenize(texts, self._length, padding=padding, return_tensors="pt")
        inputs = inputs.to(self.runtime.device)
        if kind not in _SIGLIPS:
            return _features(self._network.get_text_features(**inputs))
        if shortcut and (layers := siglip_text.layers_of(self._network.text_model)):
            return siglip_text.encode_ids(self._network.text_model, layers, inputs["input_ids"])
        # SigLIP was trained with its padding in sight, so it gets no mask.
        return _features(self._network.get_text_features(input_ids=inputs["input_ids"]))

    def _tokenize(self, texts: list[str], length: int, **options: Any) -> Any:
        # SigLIP 2 was trained on lower case. Its checkpoints say so, but Gemma's tokenizer does not act on it.
        if self._network.config.model_type in _SIGLIPS and self._tokenizer.init_kwargs.get("do_lower_case"):
            texts = [text.lower() for text in texts]
        return self._tokenizer(texts, truncation=True, max_length=length, **options)


def _features(output: Any) -> torch.Tensor:
    features: torch.Tensor = getattr(output, "pooler_output", output)
    return features
