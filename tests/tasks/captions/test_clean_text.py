import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vlbench
from vlbench.errors import UserError
from vlbench.tasks.captions.itc import Itc
from vlbench.tasks.captions.scoring import clean

from doubles.scripted_captions import rows_of, run


class Fussy(vlbench.PairScorer):
    """Prefers the caption with fewer capitals and stops."""

    def score(self, images, texts):
        return [[0.9 - 0.5 * (text != text.lower().rstrip(".")) for text in each] for each in texts]


@given(st.text(string.printable))
def test_it_is_open_clips_clean_up(text):
    from open_clip.tokenizer import canonicalize_text

    assert clean(text) == canonicalize_text(text)


def test_punctuation_of_any_script_goes():
    assert clean("“Ça”, c’est 猫。") == "ça cest 猫"


@pytest.mark.parametrize(("task", "as_written", "cleaned"), [("itc", 1, 0), ("itm", 1, 0.5)])
def test_captions_that_differ_in_a_stop_tie_and_the_protocol_says_why(task, as_written, cleaned):
    rows = rows_of(("a red square", "A red square."))
    plain, _ = run(Fussy(), task, rows)
    assert (plain["total_acc"], plain["run"]["protocol"]) == (as_written, {})
    result, _ = run(Fussy(), task, rows, num_samples=1, **{"task.clean_text": True})
    assert (result["total_acc"], result["counts"]["ties"]) == (cleaned, 1)
    assert result["run"]["protocol"] == {"clean_text": True}
    assert result["run"]["items_hash"] == plain["run"]["items_hash"]


def test_only_true_or_false_is_taken():
    with pytest.raises(UserError, match="true or false"):
        Itc(clean_text="no")


def test_the_documented_count_of_sugarcrepes_full_stops(shared):
    files = (shared / "data/sugarcrepe").glob("*.json")
    rows = [row for file in files for row in json.loads(file.read_text()).values()]
    stops = [
        tuple(row[key].rstrip().endswith(".") for key in ("caption", "negative_caption")) for row in rows
    ]
    assert (len(rows), stops.count((False, True)), stops.count((True, False))) == (7511, 1384, 0)
