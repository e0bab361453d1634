import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch import nn

from vlbench.explaining.gradients import Tap, Trace, token_grid, trace


def test_values_times_their_gradient_is_attention_times_its_gradient():
    torch.manual_seed(0)
    attention = nn.MultiheadAttention(8, 2, bias=False, batch_first=True).eval()
    words, patches, head = torch.randn(1, 3, 8), torch.randn(1, 5, 8), torch.randn(8)
    found = trace(lambda: (attention(words, patches, patches)[0].tanh() @ head).sum(), Tap(attention))

    weights = attention(words, patches, patches, average_attn_weights=False)[1][0].detach().requires_grad_()
    values = (patches[0] @ attention.in_proj_weight[16:].T).view(5, 2, 4)
    mixed = torch.einsum("hwp,phd->whd", weights, values).flatten(1)
    number = (attention.out_proj(mixed).tanh() @ head).sum()
    expected = (weights * torch.autograd.grad(number, weights)[0]).sum(dim=(0, 1))
    assert found.number == pytest.approx(number.item(), abs=1e-6)
    np.testing.assert_allclose(
        (found.activations * found.gradient)[0].sum(dim=1), expected.detach(), atol=1e-6
    )


def test_of_a_joint_projection_the_last_part_is_taken_and_calls_add_up():
    tap, tokens = nn.Identity(), torch.arange(12.0).view(1, 2, 6)
    found = trace(lambda: (tap(tokens) ** 2).sum() - 3 * tap(tokens).sum(), Tap(tap, parts=3))
    assert found.activations.tolist() == [[[4, 5], [10, 11]]]
    assert found.gradient.tolist() == [[[5, 7], [17, 19]]]


def test_where_no_gradient_can_be_taken_there_is_no_trace():
    assert trace(lambda: torch.ones(()), Tap(nn.Identity())) is None
    with torch.inference_mode():
        frozen = nn.Linear(2, 1)
    assert trace(lambda: frozen(torch.ones(2)).sum(), Tap(frozen)) is None


def test_a_share_is_centred_damped_and_blurred():
    rng = np.random.default_rng(0)
    tokens, gradient = rng.normal(size=(2, 1 + 14 * 20, 6))
    grid = token_grid(Trace(torch.tensor(tokens)[None], torch.tensor(gradient)[None], 0), 14, 20)
    lengths = np.linalg.norm(gradient[1:], axis=1)
    shares = ((tokens[1:] - tokens[1:].mean(axis=0)) * gradient[1:]).sum(axis=1) / np.sqrt(
        lengths / lengths.mean()
    )
    blurred, cover = (
        gaussian_filter(a.reshape(14, 20), 1, mode="constant", truncate=20) for a in (shares, lengths**0)
    )
    np.testing.assert_allclose(grid, blurred / cover, atol=1e-9)
