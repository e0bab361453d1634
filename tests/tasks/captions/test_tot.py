import itertools
import math
from dataclasses import replace
from pathlib import Path

import pytest

import vlbench
from vlbench.errors import MismatchError
from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.captions.rows import CaptionRow

from doubles import toys
from doubles.scripted_captions import Scripted, run


class Compass(vlbench.DualEncoder):
    """A caption is the angle of its embedding, in radians, which is not of unit length."""

    def encode_images(self, images):
        raise AssertionError("no photo is needed")

    def encode_texts(self, texts):
        import torch

        return torch.tensor([[3 * math.cos(float(text)), 3 * math.sin(float(text))] for text in texts])


def rows_of(*angles):
    return [
        CaptionRow(str(i), (ImageRef(f"absent/{i}.jpg"),), tuple(map(str, each)))
        for i, each in enumerate(angles)
    ]


def test_the_true_captions_must_be_the_closest_pair_so_a_third_of_all_orders_are_right():
    orders = list(itertools.permutations((0, 0.2, 1)))
    result, records = run(Compass(), "tot", rows_of(*orders), num_samples=1)
    assert [record["result"] == "correct" for record in records] == [order[2] == 1 for order in orders]
    assert records[0]["cosines"] == pytest.approx([math.cos(0.2), math.cos(1), math.cos(0.8)], abs=1e-6)
    assert result["total_acc"] == result["figures"]["total_acc"]["chance"] == pytest.approx(1 / 3)
    assert (result["counts"]["missing"], len(list(Path("output").rglob("*cor-1.jpg")))) == (0, 2)


def test_a_tie_is_wrong_and_the_rows_own_matches_count():
    tied, plain, moved = rows_of((0, 0.5, 0), (0, 0.1, 1), (1, 0, 0.1))
    result, records = run(Compass(), "tot", [tied, plain, replace(moved, matches=((0, 1), (0, 2)))])
    assert [record["result"] for record in records] == ["incorrect", "correct", "correct"]
    assert result["counts"]["identical"] == 1


def test_other_rows_and_pair_scorers_are_refused():
    with pytest.raises(MismatchError, match="two true captions and a false one"):
        run(Compass(), "tot", rows_of((0, 1)))
    with pytest.raises(MismatchError, match="DualEncoder"):
        run(Scripted(), "tot", rows_of((0, 0.1, 1)))


def test_its_demo_runs():
    assert run(toys.Dual("v1"), "tot", "demo")[0]["number_of_data"] == 12
