import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlbench.tasks.captions import cards
from vlbench.tasks.captions.cards import differing_words, format_scores
from vlbench.tasks.captions.rows import CaptionRow

from doubles.scripted_captions import Scripted, photo, rows_of, run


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
    monkeypatch.setattr(cards, "card", lambda panels, lines, verdict, right: (len(panels), lines, right))
    (row,) = rows_of("abc"[: len(scores[0])], images_each=len(scores))
    panels, lines, verdict = cards.itc_card(row, scores, blind=False)
    assert (panels, [line.chosen for line in lines], verdict) == (len(scores), chosen, right)


def lines_of(monkeypatch, row, scores, rule="group"):
    monkeypatch.setattr(cards, "card", lambda panels, lines, verdict, right: lines)
    return cards.itc_card(row, scores, False, rule)


def test_a_paraphrase_is_not_marked_and_does_not_hide_the_change(monkeypatch):
    (row,) = rows_of(
        ("a red cup in a white box", "the box around the red cup is white", "a white cup in a red box")
    )
    assert [set(line.highlight) for line in lines_of(monkeypatch, row, [[3, 1, 2]])] == [
        {1, 5},
        set(),
        {1, 5},
    ]


def test_many_false_captions_are_cut_to_the_highest(monkeypatch):
    row = CaptionRow("0", (photo(0),), tuple(map(str, range(40))), matches=((0, 3),))
    lines = lines_of(monkeypatch, row, [list(range(40))])
    assert [line.text for line in lines] == ["3", *map(str, range(39, 28, -1)), "… and 28 more"]
    assert [line.text for line in lines if line.chosen] == ["39"]


def test_under_the_image_score_each_caption_chooses(monkeypatch):
    (row,) = rows_of("xy", images_each=2)
    lines = lines_of(monkeypatch, row, [[4, 5], [1, 6]], "image")
    assert [(line.text, line.label) for line in lines if line.chosen] == [("x", "A, true"), ("y", "B, true")]


@pytest.mark.parametrize("task", ["itc", "itm"])
def test_explain_maps_the_captions_that_decided(monkeypatch, task):
    asked = []
    monkeypatch.setattr(
        "vlbench.explaining.panels.explained_panels",
        lambda engine, ref, *texts, **_: asked.append(texts) or [],
    )
    row = CaptionRow("0", (photo(0),), ("a 0.1", "t 0.9", "b 0.3"), matches=((0, 1),))
    run(Scripted(), task, [row], num_samples=3, explain=True)
    assert sorted(asked) == (
        [("t 0.9", "b 0.3")] if task == "itc" else [(text,) for text in sorted(row.captions)]
    )
