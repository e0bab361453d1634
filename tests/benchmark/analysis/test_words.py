import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlbench.analysis.words import differing_words, swap_between

WORDS = st.lists(st.sampled_from(["red", "cup", "on", "the", "mat"]), min_size=1, max_size=7)


@pytest.mark.parametrize(
    ("caption", "other", "expected"),
    [
        ("two women play .", "A boy and two women play.", set()),
        ("a red , big cup .", "A blue big cup", {1}),
        ("A cup on a mat.", "a cup under a mat", {2}),
    ],
)
def test_case_and_stops_are_not_marked_beside_a_change_of_wording(caption, other, expected):
    assert differing_words(caption, other) == expected


@given(WORDS, WORDS, st.sampled_from([".", " .", "!", ""]))
def test_case_and_a_stop_change_neither_the_marks_nor_the_swap(words, others, stop):
    caption, other = " ".join(words), " ".join(others)
    dressed = caption.capitalize() + stop
    assert swap_between(dressed, other) == swap_between(caption, other)
    assert words == others or differing_words(dressed, other) == differing_words(caption, other)
