"""Turning scores into match probabilities, by logistic maps that never saw the image they judge."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FOLDS = 5
_FARTHEST = 1e6
"""In spreads from the centre. Only keeps the arithmetic finite."""
_MOST_STEPS = 100


@dataclass(frozen=True)
class LogisticMap:
    centre: float
    spread: float
    slope: float
    intercept: float

    def __call__(self, scores: Floats) -> Floats:
        return sigmoid(self.slope * _standardised(scores, self.centre, self.spread) + self.intercept)


@dataclass(frozen=True)
class Calibration:
    probabilities: Floats
    maps: Sequence[LogisticMap]
    """One per fold."""


def calibrate(scores: Floats, labels: NDArray[np.bool_], images: Sequence[str], seed: int) -> Calibration:
    """Needs two images or more, each with a true and a false item."""
    folds = assign_folds(images, seed)
    probabilities = np.empty(len(scores))
    maps = []
    for fold in range(int(folds.max()) + 1):
        held_out = folds == fold
        maps.append(fit(scores[~held_out], labels[~held_out]))
        probabilities[held_out] = maps[-1](scores[held_out])
    return Calibration(probabilities, maps)


def assign_folds(images: Sequence[str], seed: int) -> NDArray[np.int64]:
    """Images are dealt out by their order of appearance, so moving the data changes nothing."""
    distinct = list(dict.fromkeys(images))
    random.Random(seed).shuffle(distinct)
    fold_of = {image: place % FOLDS for place, image in enumerate(distinct)}
    return np.array([fold_of[image] for image in images])


def fit(scores: Floats, labels: NDArray[np.bool_]) -> LogisticMap:
    """Logistic regression with the penalty slope² / 2, on scores scaled by their median deviation.

    The scaling makes the map independent of the scores' unit, and the penalty keeps it finite where they
    separate the labels. The slope is never negative: a model that prefers false captions earns nothing by it.
    """
    centre = float(np.median(scores))
    deviations = np.abs(scores[scores != centre] - centre)
    spread = float(np.median(deviations)) if len(deviations) else 1.0
    x = _standardised(scores, centre, spread)
    prior = float(np.log(labels.sum() / (~labels).sum()))
    # The loss is convex, and falls with the slope at 0 only if true items score higher on average.
    if x[labels].mean() <= x[~labels].mean():
        return LogisticMap(centre, spread, 0.0, prior)
    return LogisticMap(centre, spread, *_newton(x, labels, prior))


def sigmoid(logits: Floats) -> Floats:
    decay = np.exp(-np.abs(logits))
    probabilities: Floats = np.where(logits >= 0, 1.0, decay) / (1 + decay)
    return probabilities


def _standardised(scores: Floats, centre: float, spread: float) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip((scores - centre) / spread, -_FARTHEST, _FARTHEST)


def _newton(x: Floats, labels: NDArray[np.bool_], prior: float) -> tuple[float, float]:
    """(slope, intercept). Sums avoid BLAS, whose rounding depends on the number of threads."""
    against = np.where(labels, -1.0, 1.0)

    def loss_at(point: Floats) -> float:
        return float(np.logaddexp(0, against * (point[0] * x + point[1])).sum() + point[0] ** 2 / 2)

    point = np.array([0.0, prior])
    loss = loss_at(point)
    for _ in range(_MOST_STEPS):
        miss = sigmoid(against * (point[0] * x + point[1]))
        error, weight = against * miss, miss * (1 - miss)
        gradient = np.array([(error * x).sum() + point[0], error.sum()])
        mixed = (weight * x).sum()
        step = np.linalg.solve([[(weight * x * x).sum() + 1, mixed], [mixed, weight.sum()]], gradient)
        if gradient @ step <= 1e-13 * loss:
            break
        while (lower := loss_at(point - step)) > loss:
            step /= 2
        point, loss = point - step, lower
    return float(point[0]), float(point[1])
