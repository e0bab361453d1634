"""Checks of a detector. Both photos are real, so no check asks for a particular answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from vlbench.checks.findings import Check, NotApplicable
from vlbench.checks.photos import ASTRONAUT, CAT, Photos, run_on
from vlbench.engine.core import Engine
from vlbench.engine.precision import TOLERANCES
from vlbench.errors import UserError
from vlbench.interfaces.declarations import method_of, owner_of_method
from vlbench.interfaces.detector import Detector, Edit, label_index, object_probabilities, score_value


@dataclass(frozen=True)
class _Reply:
    label: int | None
    mask: Any
    objects: Any
    score: Any


def detector_checks(engine: Engine, photos: Photos) -> list[Check]:
    ask = partial(_ask, engine, photos)
    first = cache(partial(ask, [CAT, ASTRONAUT]))

    def well_formed() -> None:
        if owner_of_method(engine.model, "unmatched", 1) is not Detector:
            raise NotApplicable("it replays saved answers, and has none for these photos")
        first()

    def same(names: list[str], how: str, remedy: str) -> None:
        for name, reply in ask(names).items():
            if part := _changed(first()[name], reply, TOLERANCES[engine.runtime.precision].batch):
                raise UserError(f"The answer for the photo of the {name} has another {part} {how}. {remedy}")

    variations = {
        "repeatability": ([CAT, ASTRONAUT], "on a second call", "Call .eval(), and decode greedily."),
        "independence from order": ([ASTRONAUT, CAT], "in another order", "Keep the order of the inputs."),
        "independence from batch mates": ([ASTRONAUT], "when alone", "Mask the padding, or crop it off."),
    }
    return [
        Check("labels, masks and objects", well_formed, essential=True),
        *(Check(name, partial(same, *how), name == "repeatability") for name, how in variations.items()),
    ]


def _ask(engine: Engine, photos: Photos, names: Sequence[str]) -> dict[str, _Reply]:
    def run(images: list[Any], _: list[int]) -> list[_Reply]:
        labels = engine.ready().classify(list(images))
        scores = engine.call(
            lambda: method_of(engine.ready(), "tamper_scores", 1)(list(images)), "tamper_scores"
        )
        edits = engine.call(lambda: engine.ready().localise(list(images)), "localise")
        for method, answers in {"classify": labels, "tamper_scores": scores, "localise": edits}.items():
            if not hasattr(answers, "__len__") or len(answers) != len(images):
                raise UserError(f"{engine.name}.{method} must return a list with one entry for each image.")
        try:
            return [_reply(*answers) for answers in zip(labels, scores, edits, strict=True)]
        except ValueError as error:
            raise UserError(f"{engine.name} gave an answer that cannot be scored: {error}.") from error

    return dict(zip(names, run_on(engine, [photos[name] for name in names], run, "classify"), strict=True))


def _reply(label: Any, score: Any, edit: Any) -> _Reply:
    if not isinstance(edit, Edit):
        raise ValueError(f"localise must return Edits, not a {type(edit).__name__}")
    return _Reply(
        None if label is None else label_index(label),
        np.zeros(0) if edit.mask is None else _mask(edit.mask),
        np.array([] if edit.objects is None else object_probabilities(edit.objects)),
        np.array([] if score is None else [score_value(score)]),
    )


def _mask(mask: Any) -> Any:
    """Levels from 0 to 1, of probabilities or of a picture's whole numbers."""
    values = np.asarray(mask.detach().cpu().double() if hasattr(mask, "detach") else mask, np.float64)
    if values.ndim < 2 or not values.size:
        raise ValueError(f"its mask has the shape {values.shape}, not [h, w]")
    if not (values.min() >= 0 and (values.max() <= 1 or (values == values.round()).all())):
        raise ValueError(
            f"its mask runs from {values.min():g} to {values.max():g}, so holds no probabilities"
        )
    return values / max(1.0, values.max())


def _changed(before: _Reply, after: _Reply, tolerance: float) -> str | None:
    if before.label != after.label:
        return "label"
    # By the mean, since rounding may flip a few pixels of a mask that was thresholded.
    for part, (a, b) in {
        "mask": (before.mask, after.mask),
        "object": (before.objects, after.objects),
        "score": (before.score, after.score),
    }.items():
        if a.shape != b.shape or (a.size and np.abs(a - b).mean() > tolerance):
            return part
    return None
