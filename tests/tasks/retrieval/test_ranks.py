from fractions import Fraction
from itertools import permutations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vlbench.tasks.retrieval.ranks import reranked, shortlist, standing


@st.composite
def queries(draw):
    scores = draw(st.lists(st.integers(0, 2), min_size=1, max_size=6))
    start = draw(st.integers(0, len(scores) - 1))
    return np.array(scores, float), slice(start, draw(st.integers(start + 1, len(scores))))


@given(queries(), st.integers(1, 6))
def test_recall_is_the_mean_over_all_orders_of_the_tied(query, k):
    scores, answers = query
    orders = [sorted(order, key=lambda index: -scores[index]) for order in permutations(range(len(scores)))]
    ranks = [1 + min(map(order.index, range(answers.start, answers.stop))) for order in orders]
    found = standing(scores, answers)
    assert found.recall(k) == Fraction(sum(rank <= k for rank in ranks), len(ranks))
    assert (found.above + 1, found.rank) == (min(ranks), max(ranks))


@given(queries(), st.integers(1, 6), st.permutations(range(6)))
def test_the_head_orders_the_top_k_and_the_rest_follow(query, k, head):
    cosines, answers = query
    right = range(answers.start, answers.stop)
    order = sorted(range(len(cosines)), key=lambda index: (-cosines[index], index in right))
    order[:k] = sorted(order[:k], key=lambda index: -head[index])
    listed = shortlist(cosines, answers, k)
    found = reranked(standing(cosines, answers), listed, np.array(head, float)[listed], answers)
    assert found.rank == 1 + min(map(order.index, right))
    assert [index for index, _ in found.found] == order[: min(k, 5)]
