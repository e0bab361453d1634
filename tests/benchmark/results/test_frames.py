from pathlib import Path

import pytest

import vlbench
from vlbench.results.frames import load_records, load_results

from doubles import grids, runs


@pytest.fixture
def output(cli):
    grids.write_checkpoints("seed0/step_5.pt", "seed1/step_20.pt")
    sweep = [
        "model=trained",
        "model.checkpoint=glob(seed*/*)",
        "task=itc,itm",
        "labels.task=t",
        "labels.id=i",
    ]
    assert cli("-m", *grids.write_configs(), *runs.PAIRS, *sweep)[0] == 0


def test_results_have_a_row_for_each_figure_and_a_column_for_each_label(output, caplog):
    stored = runs.result("trained_checkpoint-step_20.pt", "itm")
    frame = load_results()
    own = frame[(frame.step == 20) & (frame.task == "itm")].set_index("figure")
    assert own.value.to_dict() == {name: figure["estimate"] for name, figure in stored["figures"].items()}
    row = own.loc["total_acc"]
    assert [row.low, row.high] == stored["figures"]["total_acc"]["interval"]
    assert (row.seed, row["model.checkpoint"], row["labels.task"]) == (1, "seed1/step_20.pt", "t")

    Path("output/trained_checkpoint-step_20.pt/itm/pairs.json").write_text("{")
    assert len(load_results("output").query("figure == 'total_acc'")) == 3
    assert "Left out" in caplog.text


def test_records_are_chosen_by_names_and_globs(output):
    frame = load_records("output", model="*step_5*", task="itc", dataset=["pairs"])
    expected = runs.records("trained_checkpoint-step_5.pt")
    assert frame[list(expected[0])].to_dict("records") == expected
    assert (set(frame.step), set(frame["labels.id"])) == ({5}, {"i"})
    assert len(load_records("output", model="trained", task="itc")) == 72


def test_a_wrong_name_or_changed_records_are_refused(output):
    with pytest.raises(vlbench.UserError, match="Did you mean itc"):
        load_records("output", task="itcc")
    with pytest.raises(vlbench.UserError, match="no folder"):
        load_results("outptu")
    Path("output/trained_checkpoint-step_5.pt/itc/pairs.records.jsonl").write_text("")
    with pytest.raises(vlbench.UserError, match="not the file"):
        load_records("output")


def test_an_empty_folder_opens():
    assert (load_results(".").empty, list(load_records("."))) == (
        True,
        ["model", "task", "dataset"],
    )
