import pytest
import torch
from torch import nn

from vlbench import UserError
from vlbench.weights.mixing import check_mixable, mix_into


def tied(value):
    network = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    network[1].weight = network[0].weight
    nn.init.constant_(network[0].weight, value)
    network.register_buffer("mask", torch.tensor([0, -torch.inf]))
    network.register_buffer("ids", torch.arange(2))
    return network


@pytest.mark.parametrize("alpha", [0, 0.25, 1])
def test_tied_weights_are_mixed_once_and_constants_stay(alpha):
    tuned, base = tied(8), tied(0)
    mix_into(tuned, base, alpha)
    torch.testing.assert_close(tuned.state_dict(), tied(8 * alpha).state_dict(), atol=0, rtol=0)
    assert tuned[0].weight is tuned[1].weight and not base[0].weight.any()


def test_other_shapes_names_and_whole_numbers_are_refused():
    with pytest.raises(UserError, match=r"weight \(\(2, 2\) in the tuned model, \(2, 1\) in the base\)"):
        mix_into(nn.Linear(2, 2), nn.Linear(1, 2), 0.5)
    with pytest.raises(UserError, match=r"bias \(none in the tuned model"):
        mix_into(nn.Linear(2, 2, bias=False), nn.Linear(2, 2), 0.5)
    other = tied(0)
    other.ids += 1
    with pytest.raises(UserError, match="ids, which holds whole numbers"):
        mix_into(tied(8), other, 0.5)


def test_nested_settings_are_compared_but_for_the_ignored_names():
    tuned = {"text": {"dropout": 0.1, "mlp_dropout": 0.1, "mean": (1, (2, 3)), "drop_cls": True, 0: "a"}}
    base = {"text": {"dropout": 0, "mean": [1, [2, 3]], "drop_cls": True, 0: "a"}, "label": {"a": 1}}
    check_mixable(tuned, base, ("*dropout", "label"))
    base["text"]["drop_cls"] = False
    with pytest.raises(
        UserError, match=r"in text\.drop_cls \(True in the tuned model, False in the base\)\."
    ):
        check_mixable(tuned, base, ("*dropout", "label", "drop"))
