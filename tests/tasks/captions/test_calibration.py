import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from vlbench.tasks.captions.calibration import assign_folds, calibrate


def sample(rows=60, gap=1.0):
    labels = np.tile([True, False], rows)
    scores = np.random.default_rng(0).normal(size=2 * rows) + gap * labels
    return scores, labels, [f"{index // 6}.jpg" for index in range(2 * rows)]


def accuracy(scores, labels, images):
    return np.mean((calibrate(scores, labels, images, 0).probabilities > 0.5) == labels)


@pytest.mark.parametrize("gap", [1, 30])
def test_each_fold_agrees_with_scikit_learn(gap):
    scores, labels, images = sample(gap=gap)
    probabilities, folds = calibrate(scores, labels, images, 3).probabilities, assign_folds(images, 3)
    for fold in range(5):
        train = folds != fold
        x = scores - np.median(scores[train])
        x = x[:, None] / np.median(np.abs(x[train]))
        reference = LogisticRegression(C=1, tol=1e-12).fit(x[train], labels[train])
        assert probabilities[~train] == pytest.approx(reference.predict_proba(x[~train])[:, 1], abs=1e-6)


def test_no_item_is_judged_by_a_fit_that_saw_its_image():
    scores, labels, images = sample()
    before = calibrate(scores, labels, images, 0).probabilities
    own = np.array(images) == images[0]
    after = calibrate(scores, labels ^ own, images, 0).probabilities
    assert (after[own] == before[own]).all()
    assert (after != before).any()


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e-9, 0.3), (1e200, 0), (100, -5000)])
def test_the_unit_of_the_scores_does_not_matter(scale, shift):
    scores, labels, images = sample()
    moved = calibrate(scores * scale + shift, labels, images, 0).probabilities
    assert moved == pytest.approx(calibrate(scores, labels, images, 0).probabilities, abs=1e-6)


def test_a_perfect_model_scores_one_even_with_two_images_or_a_wild_score():
    assert accuracy(np.array([0.3, 0.2] * 2), np.array([True, False] * 2), list("aabb")) == 1
    scores, labels, images = sample(gap=30)
    scores[1] = -1e30
    assert accuracy(scores, labels, images) == 1


def test_constant_or_inverted_scores_earn_chance():
    scores, labels, images = sample(gap=30)
    for useless in (np.full(len(scores), 0.1), -scores):
        assert (calibrate(useless, labels, images, 0).probabilities == 0.5).all()


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.lists(st.floats(-1e300, 1e300), min_size=3, max_size=3), min_size=2, max_size=12),
    st.integers(),
)
def test_any_scores_give_probabilities_in_their_order(rows, seed):
    scores, images = np.ravel(rows), [str(index // 3) for index in range(3 * len(rows))]
    probabilities = calibrate(scores, np.tile([True, True, False], len(rows)), images, seed).probabilities
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    for row, found in zip(rows, probabilities.reshape(-1, 3), strict=True):
        assert (np.diff(found[np.argsort(row)]) >= -1e-15).all()
