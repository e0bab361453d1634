"""ALBEF, scored by its matching head or by its contrastive cosine."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from PIL.Image import Image, Resampling

from vlbench.errors import UserError, unknown_name
from vlbench.files import user_cache_dir
from vlbench.interfaces.model import DualEncoder, Model, PairScorer, Tokens
from vlbench.models.albef.text import CaptionReader, read_vocabulary
from vlbench.store import key_of
from vlbench.weights import digest_of, fingerprint_of, hub_file

if TYPE_CHECKING:
    import torch

    from vlbench.models.albef.checkpoint import Layout
    from vlbench.models.albef.network import ContrastiveNetwork, MatchingNetwork

_HEADS: dict[str, type[Model]] = {"itm": PairScorer, "itc": DualEncoder}
_MEAN = (0.48145466, 0.4578275, 0.40821073)
_STD = (0.26862954, 0.26130258, 0.27577711)


class Albef(PairScorer, DualEncoder):
    """`checkpoint` is a file or a URL. `image_size` defaults to the checkpoint's own.

    `vocabulary` is a local copy of bert-base-uncased's `vocab.txt`, which otherwise comes from the hub.
    """

    score_formula = "softmax(itm_head(image, caption))[1]"

    def __init__(
        self, checkpoint: str, head: str = "itm", image_size: int | None = None, vocabulary: str | None = None
    ) -> None:
        if not checkpoint:
            raise UserError("Set model.checkpoint to the path or the URL of an ALBEF checkpoint.")
        if str(head) not in _HEADS:
            raise unknown_name("model.head", str(head), _HEADS)
        if image_size is not None and (not isinstance(image_size, int) or image_size < 16 or image_size % 16):
            raise UserError(f"model.image_size is {image_size!r}. Give a multiple of 16, such as 384.")
        self.checkpoint, self.head, self.image_size = str(checkpoint), head, image_size
        self.vocabulary = vocabulary

    def can(self, capability: type[Model]) -> bool:
        return issubclass(_HEADS[self.head], capability)

    @cached_property
    def fingerprint(self) -> str:
        weights = digest_of(self._path, self.runtime)
        return fingerprint_of(self.runtime, "albef", weights, self.head, self._size, self._pieces)

    def describe(self) -> dict[str, Any]:
        layout = "pre-training" if self._layout.pretraining else "retrieval"
        return {"layout": layout, "image_size": self._size, "head": self.head}

    def load(self) -> None:
        _ = self._reader, self._matching if self.head == "itm" else self._contrastive

    def prepare_image(self, image: Image) -> torch.Tensor:
        from vlbench.models.pixels import normalised

        return normalised(image.resize((self._size, self._size), Resampling.BICUBIC), _MEAN, _STD)

    def tokenize_texts(self, texts: list[str]) -> list[Tokens]:
        return [self._reader.read(text) for text in texts]

    def score(self, images: list[Image], texts: list[list[str]]) -> list[list[float]]:
        from vlbench.models.pair_scores import head_logits, match_probabilities, regrouped
        from vlbench.models.pixels import pixel_batch

        self._require("itm")
        if not any(texts):
            return [[] for _ in texts]
        features = self._matching(pixel_batch(self, images), [self._ids(group) for group in texts])
        return regrouped(match_probabilities(head_logits(self._matching.itm_head, features)), texts)

    def encode_images(self, images: list[Image]) -> torch.Tensor:
        from vlbench.models.pixels import pixel_batch

        self._require("itc")
        return self._contrastive.embed_images(pixel_batch(self, images))

    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        self._require("itc")
        return self._contrastive.embed_captions(self._ids(texts))

    def _require(self, head: str) -> None:
        if self.head != head:
            raise UserError(f"This ALBEF has its {self.head} head only. Set model.head={head}.")

    def _ids(self, texts: list[str]) -> list[tuple[int, ...]]:
        return [tokens.ids for tokens in self.tokenize_texts(texts)]

    @cached_property
    def _path(self) -> Path:
        if re.match("https?://", self.checkpoint, re.IGNORECASE):
            return _downloaded(self.checkpoint)
        path = Path(self.checkpoint).expanduser()
        if not path.is_file():
            raise UserError(
                f"The checkpoint {self.checkpoint} is not a file. "
                "Set model.checkpoint to the path or the http(s) URL of a .pth file."
            )
        return path

    @cached_property
    def _layout(self) -> Layout:
        from vlbench.models.albef.checkpoint import read_layout

        return read_layout(self._path)

    @property
    def _size(self) -> int:
        return self.image_size or self._layout.image_size

    @cached_property
    def _pieces(self) -> list[str]:
        if self.vocabulary is not None:
            path = Path(str(self.vocabulary)).expanduser()
            return read_vocabulary(path / "vocab.txt" if path.is_dir() else path)
        try:
            path = hub_file("google-bert/bert-base-uncased", "vocab.txt")
        except UserError as error:
            raise UserError(f"{error} model.vocabulary takes the path of its vocab.txt.") from error
        return read_vocabulary(path)

    @cached_property
    def _reader(self) -> CaptionReader:
        return CaptionReader(self._pieces, self.head)

    @cached_property
    def _matching(self) -> MatchingNetwork:
        from vlbench.models.albef.checkpoint import load_network
        from vlbench.models.albef.network import MatchingNetwork

        return load_network(MatchingNetwork, self._layout, self._size, self.runtime)

    @cached_property
    def _contrastive(self) -> ContrastiveNetwork:
        from vlbench.models.albef.checkpoint import load_network
        from vlbench.models.albef.network import ContrastiveNetwork

        return load_network(ContrastiveNetwork, self._layout, self._size, self.runtime)


def _downloaded(url: str) -> Path:
    from vlbench.data.download import download

    try:
        stem = PurePosixPath(urlsplit(url).path).stem
    except ValueError as error:
        raise UserError("model.checkpoint is not a valid URL. Check the address.") from error
    # Two addresses may end in the same file name.
    name = f"{re.sub('[^A-Za-z0-9_]', '_', stem)[:40]}-{key_of(url).hex()}.pth"
    return download(url, user_cache_dir() / "weights" / name)
