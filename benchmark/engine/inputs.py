"""What makes two images, or two captions, the same input to a model."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from vlbench.engine.core import Engine
from vlbench.errors import ImageError
from vlbench.identity import defined_in
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Model
from vlbench.store import key_of

_NO_IMAGE = b"no image"


@dataclass(frozen=True, slots=True)
class Reading:
    """A caption as the model reads it. Captions with one key get one score, so they tie exactly."""

    key: bytes
    truncated: bool = False


@dataclass(slots=True)
class Picture:
    """One distinct image of a window, and what is asked about it."""

    key: bytes
    ref: ImageRef
    requests: list[int] = field(default_factory=list)
    captions: dict[bytes, str] = field(default_factory=dict)


Answers = Iterator[tuple[Picture, dict[bytes, float] | ImageError]]


def reads_images(model: Model) -> bool:
    return getattr(model, "needs_images", True)


def image_keys(engine: Engine, refs: list[ImageRef]) -> dict[ImageRef, bytes | ImageError]:
    if not reads_images(engine.model):
        return dict.fromkeys(refs, _NO_IMAGE)
    return {
        ref: ImageError(f"Cannot read the image {ref.path}: {digest.strerror}.")
        if isinstance(digest, OSError)
        else key_of("image", digest, repr((ref.box, ref.upright)))
        for ref, digest in zip(refs, engine.digests.of([ref.path for ref in refs]), strict=True)
    }


def read_texts(engine: Engine, texts: Iterable[str]) -> dict[str, Reading]:
    """Readings are cached too, so that a fully cached run needs no tokenizer."""
    keys = {text: key_of("text", text) for text in sorted(texts)}
    if defined_in(engine.model, "tokenize_texts") is Model or _reads_its_own_way(engine.model):
        return {text: Reading(key) for text, key in keys.items()}
    known = engine.store.get(keys.values())
    if new := [text for text, key in keys.items() if key not in known]:
        tokens = engine.call(lambda: engine.model.tokenize_texts(new), "tokenize_texts")
        if tokens is None:
            fresh = {keys[text]: b"\0" + key_of("untokenized", text) for text in new}
        else:
            fresh = {
                keys[text]: bytes([read.truncated]) + key_of("tokens", array("q", read.ids).tobytes())
                for text, read in zip(new, tokens, strict=True)
            }
        engine.store.put(fresh)
        known |= fresh
    return {text: Reading(known[key][1:], bool(known[key][0])) for text, key in keys.items()}


def _reads_its_own_way(model: Model) -> bool:
    """A subclass that overrides how captions are scored may tell apart those that its parent reads alike."""
    tokenizing = defined_in(model, "tokenize_texts")
    scoring = [defined_in(model, name) for name in ("encode_texts", "score") if hasattr(model, name)]
    return any(
        cls is not tokenizing and issubclass(cls, tokenizing) and not cls.__module__.startswith("vlbench.")
        for cls in scoring
    )
