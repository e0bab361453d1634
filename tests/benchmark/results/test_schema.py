import json
from dataclasses import replace
from pathlib import Path

import pytest

import vlbench
from vlbench.report import build_report
from vlbench.results.schema import parse_result, read_result

from doubles import changing, runs, toys


@pytest.fixture(autouse=True)
def pairs(empty_folder):
    toys.write_pairs()


def test_a_mean_rank_is_a_result_like_any_other(caplog):
    result = vlbench.evaluate(toys.Pair(), changing.Rank(), "pairs.csv")
    ranks = [record["rank"] for record in runs.records("Pair", "rank")]
    headline = read_result(Path("output/Pair/rank/pairs.json")).headline
    assert headline.estimate == result["total_acc"] == pytest.approx(sum(ranks) / len(ranks))
    assert (headline.higher_is_better, headline.percent) == (False, False)
    assert "mean rank" in build_report("output").read_text(encoding="utf-8")
    assert caplog.text == ""


def test_what_is_written_reads_back_the_same():
    written = vlbench.evaluate(toys.Pair(), "itm", "pairs.csv")
    assert (
        parse_result(written).as_json()
        == written
        == json.loads(Path("output/Pair/itm/pairs.json").read_text())
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: replace(s, records=[r | {"id": 3} for r in s.records]), "needs an id"),
        (lambda s: replace(s, records=[r | {"result": "good"} for r in s.records]), "correct, incorrect"),
        (lambda s: replace(s, records=[r | {"rank": "first"} for r in s.records]), "do not fit its figures"),
        (lambda s: replace(s, figures={"rank": s.figures["total_acc"]}), "one of its figures total_acc"),
        (lambda s: replace(s, notes=[3]), "notes.0 cannot be"),
        (lambda s: replace(s, metrics={"f1": float("nan")}), "no valid result"),
    ],
)
def test_what_no_reader_would_take_is_not_written(spoil, message):
    class Spoilt(changing.Rank):
        def summarise(self, items, outcomes, context):
            return spoil(super().summarise(items, outcomes, context))

    with pytest.raises(vlbench.UserError, match=message):
        vlbench.evaluate(toys.Pair(), Spoilt(), "pairs.csv")
    assert not list(Path("output").rglob("*.json*"))
