"""What the transformers models with a matching head share: BLIP, ViLT and BridgeTower."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vlbench.errors import ImageError, UserError
from vlbench.interfaces.model import PairScorer, Tokens
from vlbench.models.pair_scores import regrouped
from vlbench.weights import Checkpoint, find_checkpoint, fingerprint_of


@dataclass(frozen=True)
class Pairs:
    """Captions padded on the right, in the order of their images."""

    owners: list[int]
    """The index of each caption's image."""
    ids: Tensor
    real: Tensor
    """False at padding."""

    def attention_bias(self, dtype: torch.dtype) -> Tensor:
        """[pairs, 1, 1, tokens]: added to attention scores, it hides the padding."""
        return (~self.real[:, None, None]).to(dtype) * torch.finfo(dtype).min


class MatchingModel(PairScorer):
    """A subclass runs its network in two steps, so that an image's part is done once for all its captions."""

    architecture: ClassVar[str]
    """The class in transformers."""
    harmless: ClassVar[tuple[str, ...]]
    """Tensors that play no part in the score, and so may be present or absent."""
    pairs_per_image: ClassVar[int]
    """A pass takes this many pairs per image of the batch, so that a smaller batch needs less memory."""

    default_batch_size = 16

    def __init__(self, checkpoint: str, revision: str | None = None) -> None:
        if not checkpoint:
            raise UserError("Set model.checkpoint to a hub name such as org/model, or to a folder.")
        self.checkpoint, self.revision = str(checkpoint), revision

    @abstractmethod
    def _encode(self, pixels: list[Tensor]) -> Any:
        """All the work on the images that does not depend on a caption."""

    @abstractmethod
    def _score_pairs(self, encoded: Any, pairs: Pairs) -> list[float]: ...

    @abstractmethod
    def _max_tokens(self) -> int: ...

    def _image_options(self) -> dict[str, Any]:
        return {}

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(self.runtime, self.architecture, self._source.digest, self.score_formula)

    def describe(self) -> dict[str, Any]:
        return {"model_id": self.checkpoint, "revision": self._source.revision}

    def load(self) -> None:
        _ = self._tokenizer, self._image_processor, self._network

    def prepare_image(self, image: Image) -> Tensor:
        process = self._image_processor
        try:
            prepared = process(images=[image], return_tensors="np", **self._image_options())
        except ValueError as error:
            # ViLT and BridgeTower cap the long side and round the short one down, for a thin strip to 0.
            if max(image.size) < 10 * min(image.size):
                raise
            name = getattr(image.info.get("source"), "path", "An image")
            raise ImageError(
                f"{name} is too thin for {self.checkpoint}, at {image.width}x{image.height} pixels."
            ) from error
        return torch.from_numpy(prepared["pixel_values"][0])

    def tokenize_texts(self, texts: list[str]) -> list[Tokens]:
        limit = self._max_tokens()
        # One token more than fits shows which captions are cut. The closing token is kept.
        rows = self._tokenizer(texts, truncation=True, max_length=limit + 1)["input_ids"] if texts else []
        return [Tokens((*ids[:-1][: limit - 1], ids[-1]), len(ids) > limit) for ids in rows]

    @torch.no_grad()
    def score(self, images: list[Image], texts: list[list[str]]) -> list[list[float]]:
        owners = [index for index, captions in enumerate(texts) for _ in captions]
        if not owners:
            return [[] for _ in texts]
        tokens = self.tokenize_texts([caption for captions in texts for caption in captions])
        prepared = [self.prepare_image(image) if isinstance(image, Image) else image for image in images]
        encoded = self._encode([pixels.to(self.runtime.device, self.runtime.dtype) for pixels in prepared])
        scores = []
        step = self.pairs_per_image * len(images)
        for start in range(0, len(owners), step):
            some = slice(start, start + step)
            scores += self._score_pairs(encoded, self._padded(owners[some], tokens[some]))
        return regrouped(scores, texts)

    def _padded(self, owners: list[int], tokens: list[Tokens]) -> Pairs:
        rows = [torch.tensor(caption.ids) for caption in tokens]
        ids = pad_sequence(rows, batch_first=True, padding_value=self._tokenizer.pad_token_id)
        real = pad_sequence([torch.ones_like(row, dtype=torch.bool) for row in rows], batch_first=True)
        return Pairs(owners, ids.to(self.runtime.device), real.to(self.runtime.device))

    @cached_property
    def _source(self) -> Checkpoint:
        return find_checkpoint(self.checkpoint, self.runtime, self.revision)

    @cached_property
    def _loader(self) -> Any:
        import transformers

        return getattr(transformers, self.architecture)

    @cached_property
    def _config(self) -> Any:
        from transformers import AutoConfig

        config = self._source.part(AutoConfig)
        if not isinstance(config, self._loader.config_class):
            raise UserError(
                f"{self.checkpoint} is a {config.model_type} model. Give a checkpoint of {self.architecture}."
            )
        return config

    @cached_property
    def _tokenizer(self) -> Any:
        return self._source.tokenizer(config=self._config, truncation_side="right")

    @cached_property
    def _image_processor(self) -> Any:
        return self._source.image_processor()

    @cached_property
    def _network(self) -> Any:
        # The subclasses call layers directly, with the additive masks of eager attention.
        options = {"config": self._config, "attn_implementation": "eager"}
        return self._source.network(self._loader, self.runtime, self.harmless, **options)
