"""What every wrapper has, and the capabilities that match captions to images."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

from vlbench.interfaces import loads
from vlbench.interfaces.declarations import built_in, unshadow_users_members

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

    from vlbench.interfaces.heatmap import Heatmap, Margin
    from vlbench.interfaces.preprocessing import Preprocessing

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


@dataclass(frozen=True, slots=True)
class LabelledCaptions:
    """A row of a caption benchmark with its answer, and without its pixels."""

    photos: tuple[str, ...]
    """The photos' names, by which rows that share a photo are known."""
    captions: tuple[str, ...]
    matches: tuple[tuple[int, int], ...]
    """The true pairs, each as the index of a photo and the index of a caption. All other pairs are false."""


@built_in
class Model:
    """The base of all wrappers. Every member is optional, and `super().__init__()` need not be called.

    Scoring methods run without gradients. Every torch module that they use, wherever it is kept, is in eval mode
    meanwhile, and gets its mode back when the run ends.
    """

    runtime: Runtime = Runtime()
    """The engine sets this before it reads `fingerprint` or calls `load`."""

    default_batch_size: int | None = None
    """The number of images in a call under `batch_size=auto`. None leaves it to the engine."""

    uses_device: bool = True
    """Set this to False if the model runs elsewhere or needs no torch. torch is then not imported to find a device."""

    neutral_options: tuple[str, ...] = ()
    """The config keys and attributes that change no score, such as a timeout. All others count in the identity."""

    checkpoint_options: tuple[str, ...] = ()
    """The options that only say where a built-in wrapper's files lie. Its fingerprint covers their content.

    It is not read from a user's class, whose fingerprint may not cover the files.
    """

    fingerprint: str | None = None
    """Names the weights and your code, and turns the cache on. It may be an attribute or a property.

    A subclass of a built-in wrapper has None until it sets its own. The fingerprint is read before `load`, and a
    run stops if it has changed by the time `load` returns.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        """Notice a `load()` by hand, and leave the subclass its own members of the optional methods' names."""
        super().__init_subclass__(**options)
        loads.watch(cls)
        unshadow_users_members(cls)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """A copy of a loaded wrapper counts as loaded too."""
        recipe, load = super().__reduce_ex__(protocol), loads.last_load(self)
        if load is None or isinstance(recipe, str) or len(recipe) < 3:  # It is built afresh.
            return recipe
        return loads.rebuild, (*recipe[:2], load), *recipe[2:]

    def load(self) -> None:
        """Put the weights on `runtime.device` in `runtime.dtype`.

        Called before the first input that is not in the cache, so possibly never. It is called once for an
        object, so weights that you train between runs are kept. It is called again only if they are untouched, and
        the fingerprint, a text or path attribute, its file, or a number that this method uses has changed.
        """

    def prepare_image(self, image: Image) -> Any:
        """Preprocess one image in a loader thread. The scoring method gets the result in its place.

        One that you write is always called, wherever it is defined. A built-in wrapper's serves only its own
        methods: if you override `encode_images`, `score` or `classify` there, yours gets Pillow images, which you
        may pass on to `super()`.
        """
        return image

    def shared_preprocessing(self) -> Preprocessing | None:
        """Return a faster stand-in for `prepare_image`. It is called after `load`, unless you write that method.

        Images then travel as bytes, and are prepared once for all models whose preprocessing has this name.
        """
        return None

    def heatmap(self, image: Image, margin: Margin) -> Heatmap | None:
        """Return a map of which parts of a Pillow image raise `margin`. None leaves it to occlusion.

        It is called with gradients off, as the scoring methods are. A subclass that overrides a scoring
        method or `prepare_image` does not inherit it.
        """
        return None

    def tokenize_texts(self, texts: list[str]) -> list[Tokens] | None:
        """Say how each caption is read, so that truncation is counted and equal readings tie exactly.

        Captions with equal ids are scored once. A subclass that overrides `encode_texts` or `score` may read
        captions otherwise, so there every caption is scored, unless it overrides this method too.
        """
        return None

    def describe(self) -> dict[str, Any]:
        """Return facts to show and record that the config does not give. It must not load the weights."""
        return {}

    def notes(self) -> list[str]:
        """Return sentences that a reader of the results must know. It is called after scoring, and must not load."""
        return []

    def labels(self) -> dict[str, str | int | float]:
        """Return the labels that the checkpoint states, such as `step` and `seed`. It must not load the weights."""
        return {}

    def checkpoints(self) -> dict[str, str | None]:
        """Return each checkpoint's hub commit by its name, with None for a local one. It must not load."""
        return {}

    def downloads(self) -> list[str]:
        """Return what `load` would have to download. A dry run shows it."""
        return []

    def can(self, capability: type[Model]) -> bool:
        """Return True if this wrapper is to be used as `capability`. Override it where an option turns one off."""
        return isinstance(self, capability)


@built_in
class TextEncoder(Model, ABC):
    """Embeds captions. A model that can do no more fits only the tasks that read no image."""

    default_text_batch_size: int | None = None
    """The number of captions in a call under `batch_size=auto`."""

    text_order: str = "length"
    """Captions are batched by "length", for little padding, or in "alphabetical" order, for shared prefixes."""

    @abstractmethod
    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        """Return [n, d] embeddings of captions."""


@built_in
class DualEncoder(TextEncoder):
    """Embeds images and captions apart. A pair's score is the cosine, which the engine takes."""

    @abstractmethod
    def encode_images(self, images: list[Image]) -> torch.Tensor:
        """Return [n, d] embeddings of RGB images. Rows need not be normalised, and must not depend on each other."""

    @abstractmethod
    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        """Return [n, d] embeddings of captions, in the space of `encode_images`."""

    def own_sigmoid(self) -> tuple[float, float] | None:
        """Return (scale, bias) if the model was trained so that sigmoid(scale * cosine + bias) is a probability."""
        return None


@built_in
class PairScorer(Model, ABC):
    """Scores an image and a caption together. This is preferred where a wrapper is a `DualEncoder` too."""

    score_kind: str = "probability"
    """A score of any other kind ("logit", "cosine", "score") is only ranked, and is calibrated for itm."""

    score_formula: str = "the wrapper's own score(image, caption)"
    """The score in words. It is recorded in the result."""

    needs_images: bool = True
    """Set this to False for a blind baseline. No photo is then read, and `score` is given blank images."""

    @abstractmethod
    def score(self, images: list[Image], texts: list[list[str]]) -> list[list[float]]:
        """Return a float for each caption, in the shape of `texts`. `texts[i]` lists the captions for `images[i]`.

        A `vlbench.interfaces.score.Score` is a float that brings details for the records.
        """

    def retrieval_stages(self) -> tuple[DualEncoder, PairScorer] | None:
        """Return the model whose cosine picks retrieval's top k, and the model that reranks them. It must not load."""
        return None


@built_in
class CaptionLearner(Model, ABC):
    """A blind baseline that learns from the answers of the rows that it scores. No other model is given those.

    A score depends on all the rows, so it is never cached.
    """

    needs_images: bool = False

    score_formula: str = "the wrapper's own cross-validated score; the image is not read"
    """The score in words. It is recorded in the result."""

    @abstractmethod
    def cross_validate(self, rows: Sequence[LabelledCaptions], seed: int) -> list[list[float]]:
        """Return a float for each caption of each row, from a fit that did not see that row's answer."""
