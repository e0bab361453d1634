"""Which replies give a score. No reply that is cut off or doubled ever does."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlbench.interfaces.judge import Question
from vlbench.models.api.replies import read_reply

RATE = Question((), "Rate it.")
CHOOSE = Question((), "Choose.", {"first": "one", "second": "other"})
GOOD = '{"reasoning": "Fine.", "score": 0.75}'

SCORES = st.integers(0, 100).map(lambda number: number / 100)
WORDS = st.sampled_from(["box", " ", ", ", ": ", "é", "猫", "\n", "0.9", "it's", "score"])
REASONS = st.lists(WORDS | st.sampled_from(['"', "{", "}", "\\", "<think>", "</think>", '{"score": 1}'])).map(
    "".join
)
PLAIN = st.lists(WORDS, max_size=8).map("".join).filter(lambda text: ":" not in text)
FORMS = [
    '{{"reasoning": "{0}", "score": {1},}}',
    "{{'score': {1}, 'reasoning': '{0}'}}",
    '{{\n  reasoning: "{0}", // why\n  score: {1}\n}}',
    '{{"reasoning": "the "{0}" label, \\alpha"\n"Score": "{1}"}}',
    "{{“reasoning”: “{0}”, “score”: {1}}}",
]
THINKING = ["", "<think>{}</think>\n", "{}</think>", "[THINK]{}[/THINK]"]
DRAFTS = ["Hm.", '{"reasoning": "Draft.", "score": 0.01} No.', 'Like {"reasoning": "a']
PROSE = [
    ("", ""),
    ("Here is my rating:\n```json\n", "\n```"),
    ("For $x_{i}$ in {a, b}: ", "\nHope that helps!"),
]


@st.composite
def objects(draw):
    score = draw(SCORES)
    if draw(st.booleans()):
        members = draw(st.permutations([("reasoning", draw(REASONS)), ("score", score)]))
        return json.dumps(dict(members), indent=draw(st.sampled_from([None, 2]))), score
    return draw(st.sampled_from(FORMS)).format(draw(PLAIN), score), score


@st.composite
def replies(draw):
    """What comes before the object, the object, what comes after it, and its score."""
    (answer, score), (before, after) = draw(objects()), draw(st.sampled_from(PROSE))
    return (
        draw(st.sampled_from(THINKING)).format(draw(st.sampled_from(DRAFTS))),
        before + answer,
        after,
        score,
    )


def score_of(text, question=RATE):
    try:
        return read_reply(text, question)[0]
    except ValueError:
        return None


@settings(max_examples=200)
@given(replies())
def test_one_whole_answer_is_read_whatever_surrounds_it(reply):
    *parts, score = reply
    assert score_of("".join(parts)) == score


@settings(max_examples=150)
@given(replies())
def test_no_reply_that_is_cut_off_gives_a_score(reply):
    thinking, answer, _, _ = reply
    # Thinking whose opening tag is in the prompt can only be told once it is closed.
    first = 0 if thinking.startswith(("<", "[")) else len(thinking)
    assert {score_of((thinking + answer)[:end]) for end in range(first, len(thinking + answer))} == {None}


@settings(max_examples=200)
@given(replies(), objects(), st.sampled_from(["", "\n", " or rather ", "<think>Wait.</think>"]), st.data())
def test_no_doubled_reply_gives_a_score(reply, other, between, data):
    text = "".join(reply[:3])
    assert score_of(text + between + other[0]) is None
    assert score_of(text + between + text) is None
    cut = other[0][: data.draw(st.integers(1, len(other[0]) - 1))]
    assert score_of(text + between + cut) is None


@pytest.mark.parametrize(
    "text",
    [
        "The score is 0.5",
        f"<think>{GOOD}</think>",
        f"{GOOD}</think>",
        f"{GOOD} <think>But",
        f"{GOOD}\n**Final score:** 0.9",
        f"[{GOOD},",
        f'{{"reasoning": "It is {GOOD}',
        '{"score": 0.1, "Score": 0.9}',
        '{"score": 0.1, "parts": [{"score": 0.9}]}',
        '{"reasoning": "a", "score": 0,75}',
        '{"reasoning": "a", "score": 1/2}',
        '{"reasoning": "a", "score": 1 out of 5}',
        '{"reasoning": "a", "score": 0.2 or 0.3} {"score": 1}',
    ],
)
def test_nothing_is_guessed(text):
    assert score_of(text) is None


@pytest.mark.parametrize(
    "text",
    [
        f"Score: 0.75.\n{GOOD}",
        f"[{GOOD}]",
        f'{{"answer": {GOOD}}}',
        f'It has {{"a": 1}} and {{x: y + 1}}. {GOOD}',
    ],
)
def test_an_answer_among_other_things_is_read(text):
    assert read_reply(text, RATE) == (0.75, "Fine.")


def test_a_verdict_is_read_likewise():
    assert score_of("So: {verdict: First, reasoning: 'x'}", CHOOSE) == "first"
    assert score_of('{"verdict": "first"}\nVerdict: second', CHOOSE) is None
