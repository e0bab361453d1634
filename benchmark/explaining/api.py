"""`vlbench.explain`. Importing it loads no NumPy or Pillow."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from vlbench.errors import UserError
from vlbench.interfaces.task import Config
from vlbench.randomness import untouched_generators

if TYPE_CHECKING:
    from PIL.Image import Image

    from vlbench.explaining.explanation import Explanation, Explanations
    from vlbench.interfaces.model import Model

    Photo = str | os.PathLike[str] | Image


@overload
def explain(
    model: str | Model, image: Photo, captions: str | Sequence[str], **options: Any
) -> Explanation: ...
@overload
def explain(
    model: list[Any] | tuple[Any, ...], image: Photo, captions: str | Sequence[str], **options: Any
) -> Explanations: ...
@untouched_generators()
def explain(
    model: Any, image: Photo, captions: str | Sequence[str], **options: Any
) -> Explanation | Explanations:
    """Score captions against a photo, and map which of its parts speak for the first. Nothing is written.

    Args:
        model: A config's name or a wrapper, or a list of them to see side by side.
        image: A path or a Pillow image. It is turned upright by its EXIF tag, as a viewer shows it.
        captions: The map is of the first against the strongest other, or of the score of a single one.
        options: Config keys, as for `evaluate`: `device="cpu"`, `**{"model.head": "itc"}`, `config_dir`.

    Example:
        seen = vlbench.explain("siglip", "photo.jpg", ["a red cup", "a blue cup"])
        seen.scores, seen.heatmap.shape, seen.method
        seen.card.save("card.png")
    """
    from vlbench.explaining.trial import explain_all

    several = isinstance(model, list | tuple)
    if several and not model:
        raise UserError("The list of models is empty. Give a name or a wrapper.")
    found = explain_all(
        [_configured(each, options) for each in (model if several else [model])], image, captions
    )
    return found if several else found[0]


def _configured(model: Any, options: dict[str, Any]) -> tuple[Config, Model | None]:
    from vlbench.config import objects
    from vlbench.config.building import as_model, compose

    values = dict(options)
    folders = [folder] if (folder := values.pop("config_dir", None)) else []
    if isinstance(model, str):
        return compose([f"model={model}"], folders, values), None
    wrapper = as_model(model)
    objects.refuse_options(["model"], values)
    return Config(
        compose([], folders, values) | {"model": objects.config_of("model", wrapper, values)}
    ), wrapper
