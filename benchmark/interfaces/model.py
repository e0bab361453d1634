"""What every wrapper has, and the two capabilities that match captions to images."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

PRECISIONS = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


@dataclass(frozen=True)
class Runtime:
    """Where and how a model runs."""

    device: str = "cpu"
    precision: str = "fp32"
    cache_dir: Path | None = None

    @property
    def dtype(self) -> torch.dtype:
        import torch

        dtype: torch.dtype = getattr(torch, PRECISIONS[self.precision])
        return dtype


@dataclass(frozen=True, slots=True)
class Tokens:
    """A caption as the model reads it, after any truncation."""

    ids: tuple[int, ...]
    truncated: bool = False


class Model:
    """Base of all wrappers. Every member is optional, and `super().__init__()` need not be called."""

    runtime: Runtime = Runtime()
    """Set by the engine before it reads `fingerprint` or calls `load`."""

    default_batch_size: int | None = None
    """Images per call under `batch_size=auto`. None leaves it to the engine."""

    uses_device: bool = True
    """False for a model that runs elsewhere or needs no torch: none is imported to find a device."""

    neutral_options: tuple[str, ...] = ()
    """Config keys and attributes that change no score, such as a timeout. Any other makes another model."""

    @property
    def fingerprint(self) -> str | None:
        """Names the weights and your code, and turns the cache on. A plain attribute works too.

        None is never cached. A subclass of a built-in wrapper has None until it defines its own.
        """
        value: str | None = self.__dict__.get("_fingerprint")
        return value

    @fingerprint.setter
    def fingerprint(self, value: str | None) -> None:
        self.__dict__["_fingerprint"] = value

    def load(self) -> None:
        """Put the weights on `runtime.device` in `runtime.dtype`.

        Called before the first input that is not in the cache, so possibly never. It may be called
        again by a later run on the same object, and should then do nothing.
        """

    def prepare_image(self, image: Image) -> Any:
        """Preprocess one image in a loader thread. The scoring method gets the result in its place."""
        return image

    def tokenize_texts(self, texts: list[str]) -> list[Tokens] | None:
        """Say how each caption is read, so that truncation is counted and equal readings tie exactly."""
        return None

    def describe(self) -> dict[str, Any]:
        """Facts to show and record that the config does not give. Must not load the weights."""
        return {}

    def notes(self) -> list[str]:
        """What a reader of its results must know, a sentence each. Read after scoring; must not load."""
        return []

    def labels(self) -> dict[str, str | int | float]:
        """What the checkpoint says of itself, such as its `step` and `seed`. Must not load the weights."""
        return {}

    def checkpoints(self) -> dict[str, str | None]:
        """The hub commit of each checkpoint that it reads, by name. None for a local one. Must not load."""
        return {}

    def downloads(self) -> list[str]:
        """What `load` would have to download, for `dry_run`."""
        return []

    def can(self, capability: type[Model]) -> bool:
        """Whether to use this wrapper as `capability`. Override it where an option turns one off."""
        return isinstance(self, capability)


class DualEncoder(Model, ABC):
    """Embeds images and captions apart. A pair's score is the cosine, which the engine takes."""

    default_text_batch_size: int | None = None
    """Captions per call under `batch_size=auto`. They come sorted by length."""

    @abstractmethod
    def encode_images(self, images: list[Image]) -> torch.Tensor:
        """RGB images in, [n, d] out. Rows need not be normalised, and must not depend on each other."""

    @abstractmethod
    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        """Captions in, [n, d] out, in the space of `encode_images`."""

    def own_sigmoid(self) -> tuple[float, float] | None:
        """(scale, bias), if the model was trained so that sigmoid(scale * cosine + bias) is a probability."""
        return None


class PairScorer(Model, ABC):
    """Scores an image and a caption together. Preferred where a wrapper is a `DualEncoder` too."""

    score_kind: str = "probability"
    """Anything else ("logit", "cosine", "score") is only ranked, and is calibrated for itm."""

    score_formula: str = "the wrapper's own score(image, caption)"
    """Recorded in the result."""

    needs_images: bool = True
    """False for a blind baseline: no photo is read, and `score` is given blank images."""

    @abstractmethod
    def score(self, images: list[Image], texts: list[list[str]]) -> list[list[float]]:
        """`texts[i]` lists the captions for `images[i]`. Returns floats in the same shape."""
