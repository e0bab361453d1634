"""The capability of answering a question about images."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vlbench.interfaces.declarations import built_in
from vlbench.interfaces.model import Model

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class Picture:
    """An upright, opaque PNG or JPEG file, within the judge's `max_image_side`."""

    data: bytes = field(repr=False)
    media_type: str = "image/png"

    def open(self) -> Image:
        from PIL import Image

        return Image.open(io.BytesIO(self.data)).convert("RGB")


@dataclass(frozen=True)
class Question:
    material: tuple[str | Picture, ...]
    """The texts and pictures to look at, in order. Questions about the same material come one after another."""
    text: str
    """The question itself. It leaves the form of the reply to the judge."""
    choices: Mapping[str, str] | None = None
    """The allowed answers, one word each, with their meanings. None asks for a score from 0 to 1."""


@dataclass(frozen=True)
class Answer:
    value: float | str
    """The score, or one of the question's choices."""
    reasoning: str = ""
    served_by: str = ""
    """The version of the model that answered."""
    input_tokens: int = 0
    output_tokens: int = 0
    probabilities: Mapping[str, float] | None = None
    """The model's probability of each allowed word, before they are scaled to sum to 1."""


@dataclass(eq=False)
class NoAnswer(Exception):
    """One attempt failed. Raise `UserError` instead where no question can succeed, as with a rejected key."""

    reason: str
    retry: bool = True
    busy: bool = False
    """True if the server failed, rather than the reply. The next attempt then waits."""
    retry_after: float | None = None
    """Seconds for which the server asked to be left alone."""
    input_tokens: int = 0
    output_tokens: int = 0

    def __str__(self) -> str:
        return self.reason


@built_in
class Judge(Model, ABC):
    """Answers a question about images. The task validates, retries and caches the answers."""

    concurrency: int = 1
    """The number of questions that are asked at once. Above 1, `answer` is called from several threads."""

    attempts: int = 3
    """The number of tries for a question before its item is left unscored."""

    max_image_side: int = 2048
    """Larger images are scaled down to this many pixels."""

    @abstractmethod
    def answer(self, question: Question) -> Answer:
        """Make one attempt, or raise `NoAnswer`."""
