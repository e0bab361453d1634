"""From a matching head's input to the scores that a `PairScorer` returns."""

from collections.abc import Iterable, Sequence
from itertools import islice

from torch import Tensor, nn
from torch.nn import functional


def head_logits(head: nn.Linear, features: Tensor) -> Tensor:
    """In float32 at any precision: half-precision logits are so coarse that different captions would tie."""
    return functional.linear(features.float(), head.weight.float(), head.bias.float())


def match_probabilities(logits: Tensor) -> list[float]:
    """Of [pairs, 2] logits, (no match, match). In float64, since float32 rounds all sure matches to 1."""
    return logits.cpu().double().softmax(dim=1)[:, 1].tolist()


def regrouped(scores: Iterable[float], texts: Sequence[Sequence[str]]) -> list[list[float]]:
    """One score per pair, put back in the shape of `texts`."""
    remaining = iter(scores)
    return [list(islice(remaining, len(captions))) for captions in texts]
