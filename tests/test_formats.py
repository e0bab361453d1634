"""Results stored by a released vlbench keep opening. The folders in formats/ are never edited."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import vlbench
from vlbench.report import build_report
from vlbench.results.schema import FORMAT_VERSION

from doubles import changing, runs, toys
from doubles.judge_server import KEY, KEY_VARIABLES, server  # noqa: F401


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


def test_format_1s_commands_run_again_and_buy_no_reply_twice(format_1, cli, server, caplog, monkeypatch):  # noqa: F811
    for variable in KEY_VARIABLES.values():
        monkeypatch.setenv(variable, KEY)
    toys.write_pairs()
    configs = toys.write_configs(changing.write_config())
    diagrams = ["task=diagram", "max_items=1", "num_samples=0", f"model.base_url={server.url}"]
    commands = [
        ["-m", *configs, *runs.PAIRS, "model=dual,blind_length", "task=itc,itm"],
        ["-m", *configs, *runs.PAIRS, "model=trained", "model.option=0,1"],
        ["model=noise", "task=pixar", "max_items=4", "num_samples=0"],
        ["model=openai", *diagrams],
        ["model=gemini", *diagrams],
        [*configs, "model=paid", *diagrams[:-1]],
    ]
    for command in commands:
        format_1(*command)
    earlier = {path: json.loads(path.read_bytes()) for path in Path("output").glob("*/*/*.json")}
    bought = len(server.calls), Path("bought.log").read_text()
    assert (len(earlier), bought[0]) == (10, 8)
    assert not any("identity" in result["run"] for result in earlier.values())
    build_report("output")
    assert caplog.text == ""

    for command in commands:
        code, _, err = cli(*command)
        assert code == 0, err
    assert (len(server.calls), Path("bought.log").read_text()) == bought
    assert set(Path("output").glob("[!.]*/*/*.json")) == set(earlier)
    for path, before in earlier.items():
        after = json.loads(path.read_bytes())
        assert after["run"]["identity"] and after["run"]["items_hash"] == before["run"]["items_hash"]
        # Format 1 gave the second option the first one's scores.
        assert after["total_acc"] == before["total_acc"] or "option-1" in str(path)
