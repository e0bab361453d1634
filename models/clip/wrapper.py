"""The wrapper. It imports torch and open_clip only when weights are needed."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from vlbench.errors import UserError
from vlbench.interfaces.model import DualEncoder, Tokens
from vlbench.models.clip.source import Source, find_source
from vlbench.weights import fingerprint_of

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

    from vlbench.models.clip.network import Network


class Clip(DualEncoder):
    """`pretrained` is an open_clip tag, a hub name, a folder or a file.

    `tuned_from` is the tag that a file started from. It gives the preprocessing, and checks the activation.
    """

    default_text_batch_size = 512  # Captions are packed, not padded, and a larger batch shares more prefixes.

    def __init__(self, arch: str, pretrained: str, tuned_from: str | None = None) -> None:
        if not pretrained:
            raise UserError(
                "model.pretrained is empty, and random weights are never scored. Give a tag or a file."
            )
        self.arch = arch if ":" in str(arch) else str(arch).replace("/", "-")
        self.pretrained, self.tuned_from = str(pretrained), tuned_from

    @cached_property
    def _source(self) -> Source:
        source = find_source(self.arch, self.pretrained, self.runtime)
        if self.tuned_from and source.file is None:
            raise UserError("model.tuned_from describes a local file, and model.pretrained is not one.")
        return source

    @cached_property
    def _network(self) -> Network:
        from vlbench.models.clip.network import Network

        return Network(self._source, self.tuned_from, self.runtime)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(
            self.runtime, "open_clip", self._source.digest, self._source.config, self.tuned_from
        )

    def describe(self) -> dict[str, Any]:
        quick = self._source.config.get("quick_gelu", False)
        return {"arch": self._source.arch, "activation": "QuickGELU" if quick else "GELU"}

    def load(self) -> None:
        _ = self._network

    def prepare_image(self, image: Image) -> torch.Tensor:
        return self._network.pixels(image)

    def tokenize_texts(self, texts: list[str]) -> list[Tokens]:
        return self._network.tokens(texts)

    def encode_images(self, images: list[Image]) -> torch.Tensor:
        from vlbench.models.pixels import pixel_batch

        return self._network.towers.encode_images(pixel_batch(self, images))

    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        return self._network.towers.encode_texts(self._network.tokenizer(texts), self.runtime.device)
