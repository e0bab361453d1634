"""From a matching head's input to the scores that a `PairScorer` returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from vlbench.models.common.placement import onloaded

if TYPE_CHECKING:
    from torch import Tensor, nn


def head_logits(head: nn.Module, features: Tensor) -> Tensor:
    """In float32 at any precision: half-precision logits are so coarse that different captions would tie."""
    from torch import nn
    from torch.nn import functional

    if type(head) is not nn.Linear:  # An adapter's layer does more than its weight says.
        adapted: Tensor = head(features)
        return adapted.float()
    with onloaded(head):
        return functional.linear(
            features.to(head.weight.device).float(), head.weight.float(), head.bias.float()
        )


def match_probabilities(logits: Tensor) -> list[float]:
    """Of [pairs, 2] logits, (no match, match). In float64, since float32 rounds all sure matches to 1."""
    return logits.cpu().double().softmax(dim=1)[:, 1].tolist()


def regrouped(scores: Iterable[float], texts: Sequence[Sequence[str]]) -> list[list[float]]:
    """One score per pair, put back in the shape of `texts`."""
    remaining = iter(scores)
    return [list(islice(remaining, len(captions))) for captions in texts]
