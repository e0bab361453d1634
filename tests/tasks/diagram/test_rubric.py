import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlbench.errors import UserError
from vlbench.interfaces.judge import Picture
from vlbench.tasks.diagram.rubric import Rubric

GENERATED, REFERENCE = Picture(b"generated"), Picture(b"reference")
AWKWARD = st.sampled_from(["{", "}", "{caption}", "$", "\\1", "%s", "</method>", "</method-2>", "\n", " "])


def write_prompts(folder, **texts):
    Path(folder).mkdir(parents=True)
    for name, text in texts.items():
        Path(folder, f"{name}.txt").write_text(text)


@given(st.lists(AWKWARD | st.text(max_size=3)).map("".join))
def test_the_method_is_unchanged_and_cannot_close_its_tag(method):
    opening = Rubric("score", None, None).questions(GENERATED, REFERENCE, method, "A caption")[0].material[0]
    assert re.search(r"<(method[-\d]*)>\n(.*?)\n</\1>", opening, re.DOTALL)[2] == method


def test_compare_asks_in_both_orders_and_names_no_author():
    questions = Rubric("compare", None, None).questions(GENERATED, REFERENCE, "Method", "Caption")
    assert [q.material[1::2] for q in questions] == [(GENERATED, REFERENCE)] * 4 + [
        (REFERENCE, GENERATED)
    ] * 4
    words = [f"{q.material[::2]} {q.text} {q.choices}" for q in questions]
    assert words[:4] == words[4:]
    assert not re.search("human|person|generated|reference", " ".join(words), re.IGNORECASE)


@pytest.mark.parametrize("folder", ["mine", "mine/evaluation"])
def test_a_prompt_file_replaces_its_dimension_and_changes_the_hash(folder):
    write_prompts(folder, readability="Is {it} $clear?", notes="Not a prompt.")
    ours, mine = Rubric("score", None, None), Rubric("score", "mine", None)
    before, after = (
        [q.text for q in rubric.questions(GENERATED, REFERENCE, "", "")] for rubric in (ours, mine)
    )
    assert [one == other for one, other in zip(before, after, strict=True)] == [True, False, True, True]
    assert "Is {it} $clear?" in after[1] and mine.replaced == ["readability"]
    assert ours.protocol()["prompts_sha256"] != mine.protocol()["prompts_sha256"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({}, "holds no prompt"),
        ({"aesthetics": " \n"}, "is empty"),
        ({"aesthetics": "Nice?", "Faithfullness": "True?"}, "Rename it to faithfulness.txt"),
    ],
)
def test_a_prompt_is_never_passed_over_in_silence(texts, message):
    write_prompts("mine", **texts)
    with pytest.raises(UserError, match=message):
        Rubric("score", "mine", None)
