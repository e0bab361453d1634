import pytest
import torch
from torch import nn

from vlbench.models.common import layers

ACTIVATIONS = {
    "none": nn.GELU(),
    "tanh": nn.GELU("tanh"),
    "quick": lambda states: states * torch.sigmoid(1.702 * states),
}


def layer_of(block, activation):
    attention = block.self_attn
    query, key, value = zip(attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3), strict=True)
    output, up, down = map(layers.linear_of, (attention.out_proj, block.linear1, block.linear2))
    return layers.Layer(block.norm1, query, key, value, output, block.norm2, up, down, 4, activation)


@pytest.mark.parametrize("onednn", [False, torch.backends.mkldnn.is_available()])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("count", "length", "pooled"), [(1, 1, 0), (3, 7, -1), (45, 50, 0), (2, 1100, 5)])
@torch.no_grad()
def test_either_kernel_matches_torchs_own_layers(monkeypatch, onednn, activation, count, length, pooled):
    monkeypatch.setattr(layers, "_HAS_ONEDNN", onednn)
    torch.manual_seed(0)
    blocks = [
        nn.TransformerEncoderLayer(32, 4, 80, 0.0, ACTIVATIONS[activation], batch_first=True, norm_first=True)
        for _ in range(3)
    ]
    for block in blocks:
        nn.init.normal_(block.self_attn.in_proj_bias)
        nn.init.normal_(block.self_attn.out_proj.bias)
    states = torch.randn(count, length, 32)
    expected = nn.Sequential(*blocks)(states)[:, pooled]
    ours = layers.pooled_states([layer_of(block, activation) for block in blocks], states, pooled)
    torch.testing.assert_close(ours, expected, atol=1e-5, rtol=1e-5)
