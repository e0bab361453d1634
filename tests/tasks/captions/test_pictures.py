import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlbench.tasks.captions import pictures
from vlbench.tasks.captions.pictures import differing_words, format_scores

from doubles.scripted_captions import rows_of


@pytest.mark.parametrize(
    ("caption", "other", "expected"),
    [
        ("a red cup", "a blue cup", {1}),
        ("cup on saucer", "saucer on cup", {0, 2}),
        ("a small red cup", "a cup", {1, 2}),
        ("a cup", "a small red cup", set()),
        ("A red  cup.", "a blue cup", {1}),
        ("A cup", "a cup", {0}),
        ("a cup", "a cup", set()),
    ],
)
def test_differing_words(caption, other, expected):
    assert differing_words(caption, other) == expected


def test_differing_words_of_captions_too_long_to_align():
    filler = "a b " * 20_000
    assert differing_words(f"red {filler} cup", f"blue {filler} mug") == {0, 40_001}


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.25, -0.1], ["0.2500", "-0.1000"]),
        ([0.1234561, 0.1234564], ["0.1234561", "0.1234564"]),
        ([3.2e-9, 0.0], ["3.200e-09", "0.0000"]),
        ([0.5, 0.5], ["0.5000", "0.5000"]),
    ],
)
def test_format_scores(scores, expected):
    assert format_scores(scores) == expected


@given(st.floats(-1e300, 1e300), st.sampled_from([1, 1 + 1e-15, 1 + 1e-7, 2]))
def test_shown_scores_compare_as_the_scores_do(score, factor):
    first, second = map(float, format_scores([score, score * factor]))
    assert (first < second, first == second) == (score < score * factor, score == score * factor)


@pytest.mark.parametrize(
    ("scores", "chosen", "right"),
    [
        ([[2, 1]], [True, False], True),
        ([[1, 2]], [False, True], False),
        ([[1, 1]], [False, False], False),
        ([[3, 1, 2]], [False, False, True], False),
        ([[2, 1], [4, 3]], [True, False, False, True], False),
    ],
)
def test_the_card_marks_the_models_choice(monkeypatch, scores, chosen, right):
    monkeypatch.setattr(pictures, "card", lambda panels, lines, verdict, right: (len(panels), lines, right))
    (row,) = rows_of("abc"[: len(scores[0])], images_each=len(scores))
    panels, lines, verdict = pictures.itc_card(row, scores, blind=False)
    assert (panels, [line.chosen for line in lines], verdict) == (len(scores), chosen, right)
