"""The capability of scoring captions through a server, whose replies may be slow, fail or cost money."""

from __future__ import annotations

import io
from abc import abstractmethod
from typing import TYPE_CHECKING

from vlbench.interfaces.declarations import built_in
from vlbench.interfaces.judge import Answer, Judge, Picture, Question
from vlbench.interfaces.model import Model, PairScorer
from vlbench.interfaces.score import Score

if TYPE_CHECKING:
    from PIL.Image import Image

BOUNDED = "bounded"
"""The detail of a `Score` for which the server listed only one of the two answers."""


@built_in
class ServedScorer(PairScorer, Judge):
    """Asks one question about each pair. The engine asks, retries and keeps the replies as it does a judge's."""

    uses_device = False

    @abstractmethod
    def question(self, picture: Picture, caption: str) -> Question:
        """Return what `answer` is asked about a pair."""

    @abstractmethod
    def score_of(self, answer: Answer) -> Score:
        """Return the score that a reply gives, or raise `NoAnswer` if it gives none."""

    def can(self, capability: type[Model]) -> bool:
        return capability is not Judge and super().can(capability)

    def prepare_image(self, image: Image | Picture) -> Picture:
        """Encode the image without loss, so that the server sees the pixels that a local model would."""
        if isinstance(image, Picture):
            return image
        smaller, file = image.convert("RGB"), io.BytesIO()
        smaller.thumbnail((self.max_image_side, self.max_image_side))
        smaller.save(file, "PNG", compress_level=1)
        return Picture(file.getvalue())

    def score(self, images: list[Image], texts: list[list[str]]) -> list[list[float]]:
        """Ask about each pair once, without retries or a cache. A run does not call this."""
        return [
            [self.score_of(self.answer(self.question(picture, caption))) for caption in captions]
            for picture, captions in zip(map(self.prepare_image, images), texts, strict=True)
        ]
