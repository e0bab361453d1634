from pathlib import Path

import pytest

import vlbench
from vlbench.analysis.frames import load_records, load_results

from doubles import grids, runs
from doubles.result_files import rows, write
from doubles.trained_runs import checkpoint, right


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


def test_suites_and_categories_are_added_on_request():
    names = ["Attribute/color", "Attribute/color", "Attribute/size", "Object/big"]
    records = [row | {"category": name} for row, name in zip(rows("1011"), names, strict=True)]
    checkpoint(
        "ft",
        0,
        labels={"kind": "mine"},
        val=records,
        SugarCrepe_add_att=right(1, 2),
        SugarCrepe_add_obj=right(7, 8),
    )
    assert (len(load_results()), set(load_results().kind)) == (3, {"mine"})
    frame = load_results(suites=True, categories=True).set_index(["kind", "dataset", "figure"])
    assert (set(frame.seed), set(frame.model), set(frame["labels.kind"])) == (
        {0},
        {"ft_seed0_kindmine"},
        {"mine"},
    )
    suite = frame.loc["suite"].loc["SugarCrepe"]
    assert suite.value.to_dict() == pytest.approx({"total_acc": 0.8, "add": 0.8})
    assert suite.complete.to_dict() == {"total_acc": False, "add": True}
    assert (suite.low < 0.8).all() and (suite.high > 0.8).all() and set(suite.scored) == {10}
    assert frame.loc["category"].loc["val"].value.to_dict() == pytest.approx(
        {"Attribute": 2 / 3, "Object": 1, "Attribute/color": 0.5, "Attribute/size": 1, "Object/big": 1}
    )
    assert set(load_results(dataset="SugarCrepe", suites=True).kind) == {"suite"}
    assert set(load_results(categories=True).kind) == {"figure", "category"}


def test_every_model_gets_the_latest_form_of_a_suite():
    for model, parts, asked in (("early", "abc", 1), ("late", "ab", 2)):
        for dataset, count in zip(parts, (40, 50, 90), strict=False):
            suite = {"name": "mine", "parts": list(parts)}
            write(model, dataset, right(count), suites=[suite], suites_asked={"mine": asked})
    assert list(load_results(dataset="mine", suites=True).value) == pytest.approx([0.45, 0.45])


def test_controls_are_told_apart():
    model = checkpoint("ft", 0, val=80)
    assert "control" not in load_results()
    checkpoint("ft", 0, folder="blank", run={"control": {"kind": "blank", "of": model}}, val=50)
    frame = load_results()
    assert frame.groupby("method").value.mean().to_dict() == {"ft": 0.8, "ft (blank)": 0.5}
    assert frame.dropna(subset="control")[["control", "control_of"]].to_numpy().tolist() == [["blank", model]]
    assert load_records().control.count() == 100
