"""How well the rest of a caption predicts the word in a slot, by naive Bayes over the other photos' captions."""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from vlbench.tasks.negatives.slots import Slot

Scores = NDArray[np.int64]

NAT = 64
"""Scores are whole numbers, of which this many make one nat, so that every machine makes the same choices."""
_FOLDS = 10
_SMOOTHING = 8
"""A feature is taken to have been seen this many more times, with no preference for any entry."""
_WINDOW = 12
_NEAR = 3


def entry_scores(slots: Sequence[Slot], rng: random.Random) -> Scores:
    """Return, for each of one list's slots, how much its caption favours each entry, as a log-odds ratio.

    A slot is scored by counts from other photos only, or each caption would favour its own word.
    """
    features = _feature_matrix(slots)
    entries = np.eye(len(slots[0].term.words.signs), dtype=np.int64)[[slot.term.entry for slot in slots]]
    prior = (entries.sum(0) + 1) / (entries.sum() + entries.shape[1])
    fold_of = {slot.caption.photo: rng.randrange(_FOLDS) for slot in slots}
    folds = np.array([fold_of[slot.caption.photo] for slot in slots])
    total, scores = features.T @ entries, np.zeros_like(entries)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        counts = total - features[held].T @ entries[held]
        shares = (counts + _SMOOTHING * prior) / (counts.sum(1, keepdims=True) + _SMOOTHING)
        scores[held] = features[held] @ np.rint(NAT * np.log(shares / prior)).astype(np.int64)
    return scores


def _feature_matrix(slots: Sequence[Slot]) -> csr_array:
    """A slot's features are the words around it, and the nearest of them again with their places."""
    numbers: dict[tuple[int, str], int] = {}
    columns: list[int] = []
    ends = [0]
    for slot in slots:
        before, after = slot.before[: -_WINDOW - 1 : -1], slot.after[:_WINDOW]
        features = [
            *((0, word) for word in dict.fromkeys(before + after)),
            *((-place, word) for place, word in enumerate(before[:_NEAR], 1)),
            *enumerate(after[:_NEAR], 1),
        ]
        columns += [numbers.setdefault(feature, len(numbers)) for feature in features]
        ends.append(len(columns))
    return csr_array((np.ones(len(columns), np.int64), columns, ends), (len(slots), len(numbers) + 1))
