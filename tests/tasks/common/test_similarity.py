import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vlbench.tasks.common import similarity
from vlbench.tasks.common.similarity import Candidates, best


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.integers(1, 6))
def test_the_best_are_those_of_a_stable_sort(scores, count):
    expected = sorted(range(len(scores)), key=lambda index: -scores[index])[:count]
    assert best(np.array(scores, float), count).tolist() == expected


def test_equal_vectors_tie_exactly_in_every_block(monkeypatch):
    monkeypatch.setattr(similarity, "_SCORES_PER_BLOCK", 100)
    vectors, queries = np.random.default_rng(0).normal(size=(2, 23, 129)).astype(np.float32)
    vectors[[9, 22]] = vectors[0]
    scores = np.stack(list(Candidates(vectors).cosines(queries)))
    np.testing.assert_allclose(scores, queries.astype(float) @ vectors.T, atol=1e-12)
    assert (scores[:, [9, 22]] == scores[:, :1]).all()
