"""Results stored by a released vlbench keep opening. The folders in formats/ are never edited."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import vlbench
from vlbench.report import build_report
from vlbench.results.schema import FORMAT_VERSION

from doubles import toys


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request):
    return Path(shutil.copytree(Path(__file__).parent / "formats" / str(request.param), "output"))


def test_the_report_reads_every_result_and_its_records(stored, caplog):
    results = [json.loads(path.read_bytes()) for path in stored.glob("*/*/*.json")]
    assert {result["task"] for result in results} == {"itc", "itm", "pixar", "diagram"}
    build_report(stored)
    assert caplog.text == ""
    with (stored / "report/tables/all.scores.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for result in results:
        shown = [float(row["value"]) for row in rows if row["task"] == result["task"] and row["value"]]
        assert pytest.approx(result["total_acc"]) in shown


def test_a_run_knows_a_stored_results_weights_and_rows(stored):
    earlier = json.loads((stored / "Dual/itc/pairs.json").read_bytes())
    toys.write_pairs(images=4, rows_each=2)
    with pytest.raises(vlbench.UserError, match="other weights"):
        vlbench.evaluate(toys.Dual("v2"), dataset="pairs.csv")
    again = vlbench.evaluate(toys.Dual("v1"), dataset="pairs.csv", num_samples=0)
    assert again["run"]["items_hash"] == earlier["run"]["items_hash"]
    assert again["total_acc"] == earlier["total_acc"]
