"""Pre-norm transformer layers, run on a library's weights without the work that nobody reads.

The arithmetic is the library's. What differs: the last layer computes only the pooled tokens, and
activations are updated in place, a cache's worth of rows at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

Linear = tuple[Tensor, Tensor]
"""A weight and a bias."""
Attention = Callable[[Tensor, Tensor, Tensor, int], Tensor]
"""(queries, keys, values, heads) to the mixed values; each is [tokens, width]."""

_CPU_ROWS = 1024
_QUICK = 1.702
_HAS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)


@dataclass(frozen=True)
class Layer:
    attention_norm: torch.nn.Module
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    mlp_norm: torch.nn.Module
    up: Linear
    down: Linear
    heads: int
    activation: str
    """`quick`, or GELU's `approximate`: `none` or `tanh`."""


def are_plain(root: torch.nn.Module, library: str) -> bool:
    """Whether all modules are torch's or the library's own, with no hook: their weights then say what they do."""
    return all(
        (type(module).__module__.startswith("torch.nn.modules.") or library in type(module).__module__)
        and not (module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))
        for module in root.modules()
    )


def linear_of(module: torch.nn.Linear) -> Linear:
    return module.weight, module.bias


def pooled_states(layers: Sequence[Layer], states: Tensor, pooled: int) -> Tensor:
    """[n, length, width] through layers in which all tokens see each other; token `pooled` comes out."""
    _, length, width = states.shape

    def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
        shape = (len(keys) // length, -1, heads, width // heads)
        query, key, value = (part.view(shape).transpose(1, 2) for part in (queries, keys, values))
        return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(-1, width)

    results = []
    for some in states.chunk(_pieces(states, len(states) * length)):
        rows = torch.arange(len(some), device=some.device) * length + pooled % length
        results.append(run_layers(layers, some.reshape(-1, width), rows, attend, attend))
    return torch.cat(results)


def run_layers(
    layers: Sequence[Layer], states: Tensor, rows: Tensor, attend: Attention, attend_rows: Attention
) -> Tensor:
    """The final states of `rows`. `attend_rows` gets only their queries. `states` is overwritten."""
    for layer in layers:
        normed = layer.attention_norm(states)
        keys, values = _apply(normed, layer.key), _apply(normed, layer.value)
        if layer is layers[-1]:
            states, normed, attend = states[rows], normed[rows], attend_rows
        mixed = attend(_apply(normed, layer.query), keys, values, layer.heads)
        pieces = _pieces(states, len(states))
        for some, their_mix in zip(states.chunk(pieces), mixed.chunk(pieces), strict=True):
            _add(some, their_mix, layer.output)
            _add_mlp(some, layer)
    return states


def _pieces(states: Tensor, rows: int) -> int:
    return -(-rows // _CPU_ROWS) if states.is_cpu else 1


def _add_mlp(states: Tensor, layer: Layer) -> None:
    hidden = _apply(layer.mlp_norm(states), layer.up)
    if layer.activation == "quick":
        # x * sigmoid(1.702 x) is silu(1.702 x) / 1.702, and the next product can carry the division.
        _add(states, functional.silu(hidden.mul_(_QUICK), inplace=True), layer.down, 1 / _QUICK)
    else:
        _add(states, functional.gelu(hidden, approximate=layer.activation), layer.down)


def _apply(inputs: Tensor, linear: Linear) -> Tensor:
    if _suits_onednn(inputs):
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, *linear, "none", [], "")
        return outputs
    return functional.linear(inputs, *linear)


def _add(states: Tensor, inputs: Tensor, linear: Linear, scale: float = 1.0) -> None:
    weight, bias = linear
    if _suits_onednn(inputs):
        states.add_(torch.ops.mkldnn._linear_pointwise(inputs, weight, None, "none", [], ""), alpha=scale)
    else:
        states.addmm_(inputs, weight.T, alpha=scale)
    states.add_(bias)


def _suits_onednn(inputs: Tensor) -> bool:
    """torch gives fp32 products to MKL, which is slower than oneDNN on AMD's AVX-512. With AVX2 it is not."""
    return (
        _HAS_ONEDNN
        and inputs.is_cpu
        and inputs.dtype == torch.float32
        and bool(torch.backends.mkldnn.enabled)
        and not torch.is_grad_enabled()
    )
