import random
from statistics import fmean

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

from vlbench.analysis import blind
from vlbench.analysis.blind import blind_credits, cross_validated_scores
from vlbench.interfaces.model import LabelledCaptions

WORDS = [f"word{number}" for number in range(12)]


def replaced_at_random(count, seed=0):
    """The true word is usually an early one, and the false word is any other."""
    rng = random.Random(seed)
    trues = rng.choices(WORDS, [2**-place for place in range(len(WORDS))], k=count)
    return [
        (str(n // 3), f"a {true} thing", f"a {rng.choice([w for w in WORDS if w != true])} thing")
        for n, true in enumerate(trues)
    ]


def test_the_fit_is_that_of_a_plain_optimiser():
    rng = np.random.RandomState(0)
    differences = rng.choice([-1, 0, 1], (200, 8), p=[0.1, 0.7, 0.2]).astype(float)
    best = minimize(lambda w: np.logaddexp(0, -differences @ w).sum() + w @ w / 2, np.zeros(8)).x
    assert blind._fit(csr_matrix(differences)) == pytest.approx(best, abs=0.02)


def test_it_finds_the_leak_of_random_replacement():
    assert fmean(blind_credits(replaced_at_random(1500))) > 0.8


@pytest.mark.parametrize("word_pairs", [False, True])
def test_it_is_at_chance_when_true_and_false_are_exchanged_at_random(word_pairs):
    rng = random.Random(1)
    rows = [(photo, *rng.sample(pair, 2)) for photo, *pair in replaced_at_random(3000)]
    assert 0.45 < fmean(blind_credits(rows, word_pairs)) < 0.55


@pytest.mark.parametrize("seed", range(3))
def test_twins_on_other_photos_do_not_push_it_below_chance(seed):
    rows = replaced_at_random(300, seed)
    rows += [(f"twin {n // 2}", false, true) for n, (_, true, false) in enumerate(rows)]
    random.Random(seed).shuffle(rows)
    assert set(blind_credits(rows, seed=seed)) == {0.5}


def exchanged_between_equal_neighbours(count):
    """Return twins in a random order. A pair of words is exchanged before many nouns, and before each only rarely."""
    rng, rows = random.Random(0), []
    for n in range(count):
        one, other = (f"a {word} noun{n % 150}" for word in rng.sample(WORDS[:5], 2))
        rows += [(f"{n}", one, other), (f"twin {n}", other, one)]
    return rng.sample(rows, len(rows))


@pytest.mark.parametrize("word_pairs", [False, True])
@pytest.mark.parametrize("kept", [1000, 800, 500])
def test_twins_stay_near_chance_in_any_order_and_with_some_missing(word_pairs, kept):
    assert 0.45 < fmean(blind_credits(exchanged_between_equal_neighbours(500)[:kept], word_pairs)) < 0.55


@pytest.mark.parametrize("word_pairs", [False, True])
def test_rare_changes_with_random_answers_stay_near_chance(word_pairs):
    """Half of these changes happen to go one way twice, and a fit that saw one row would get the other right."""
    rng = random.Random(0)
    rows = [(str(n), *rng.sample([f"a cup{n // 2}", f"a hat{n // 2}"], 2)) for n in range(1000)]
    assert 0.45 < fmean(blind_credits(rows, word_pairs)) < 0.55


def test_word_pairs_find_a_balanced_exchange_that_its_neighbours_give_away():
    rows = []
    for n in range(100):
        rows += [
            (f"{n}", f"A whistling kettle on shelf{n}", f"A whistling toaster on shelf{n}"),
            (f"twin {n}", f"A crumby toaster on shelf{n}", f"A crumby kettle on shelf{n}"),
        ]
    assert set(blind_credits(rows)) == {0.5}
    assert set(blind_credits(rows, word_pairs=True)) == {1.0}


def test_twins_are_known_whatever_their_articles_and_surroundings():
    rows = [(f"{n}", f"An orange{n} bus.", f"A red{n} bus.") for n in range(40)]
    rows += [(f"twin {n}", f"the red{n} hat", f"the orange{n} hat") for n in range(40)]
    scores = blind_credits(rows)
    assert set(scores[40:]) == {0.5}


def test_what_only_a_rows_own_photo_could_teach_is_not_learned():
    rows = [
        (str(photo), f"true{photo} a{n}", f"false{photo} b{photo}x{n}")
        for photo in range(20)
        for n in range(6)
    ]
    rows = [(photo, true.replace(" a", f" a{photo}x"), false) for photo, true, false in rows]
    assert set(blind_credits(rows)) == {0.5}


@pytest.mark.parametrize("template", ["it is {}thing {}", "这是{}猫{}"])
def test_one_change_that_every_row_makes_is_learned(template):
    added = "not " if template.isascii() else "不"
    rows = [(str(n), template.format("", n), template.format(added, n)) for n in range(30)]
    assert set(blind_credits(rows)) == {1.0}


@pytest.mark.parametrize(("forth", "back", "best"), [(5, 0, 1), (9, 0, 1), (24, 8, 0.75)])
def test_many_changes_that_each_lean_one_way_are_learned(forth, back, best):
    rows = []
    for n in range(60):
        pairs = [(f"a cup{n}", f"a hat{n}")] * forth + [(f"a hat{n}", f"a cup{n}")] * back
        rows += [(f"{n} {place}", *pair) for place, pair in enumerate(pairs)]
    assert fmean(blind_credits(rows)) == pytest.approx(best, abs=0.02)


@pytest.mark.parametrize("false", ["a hat{}.", "A hat{}", "a cup{}."])
def test_a_final_stop_or_a_first_capital_that_only_false_captions_have_is_learned(false):
    assert set(blind_credits([(str(n), f"a cup{n}", false.format(n)) for n in range(30)])) == {1.0}


def test_only_word_pairs_see_the_order():
    rows = [(str(n), f"the man rides beast{n}", f"the beast{n} rides man") for n in range(30)]
    assert set(blind_credits(rows)) == {0.5}
    assert set(blind_credits(rows, word_pairs=True)) == {1.0}


def test_the_scores_go_by_the_seed_and_not_by_where_the_photos_lie():
    rows = [LabelledCaptions((photo,), tuple(pair), ((0, 0),)) for photo, *pair in replaced_at_random(90)]
    moved = [LabelledCaptions((f"x/{row.photos[0][::-1]}",), row.captions, row.matches) for row in rows]
    assert (
        cross_validated_scores(rows) == cross_validated_scores(moved) != cross_validated_scores(rows, seed=1)
    )


@pytest.mark.parametrize("rows", [[], [("1", "", "")], [("1", "a cat", "A cat."), ("2", "…", "a dog")]])
def test_rows_with_nothing_to_learn_tie(rows):
    assert blind_credits(rows) == [0.5] * len(rows)
