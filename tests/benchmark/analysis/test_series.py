from pathlib import Path
from statistics import mean, stdev

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlbench.analysis.series import RunIndex
from vlbench.report import build_report
from vlbench.results.folder import StoredResult
from vlbench.results.layout import OutputPath
from vlbench.results.schema import Result, Run

from doubles.result_files import score, table
from doubles.trained_runs import checkpoint, right


def labelled(models):
    """`models` has each folder's labels."""
    results = {
        name: Result(total_acc=1, number_of_data=1, task="t", run=Run(labels=labels))
        for name, labels in models.items()
    }
    return RunIndex([StoredResult(OutputPath(Path(), "d"), name, result) for name, result in results.items()])


@settings(max_examples=50)
@given(
    st.sets(st.sampled_from(["ours", "plain", "lr1e-4", "lr1e-5", "logs/v1", "logs/v2"]), min_size=1),
    st.sets(st.integers(0, 5), min_size=1),
    st.sets(st.integers(0, 12), min_size=2),
    st.randoms(),
)
def test_only_labels_decide_the_curves(methods, seeds, epochs, rng):
    places = [(method, seed, epoch) for method in sorted(methods) for seed in seeds for epoch in epochs]
    rng.shuffle(places)
    models, expected = {}, {}
    for number, (method, seed, epoch) in enumerate(places):
        name = f"other_seed{number % 2}_epoch_{number}"
        models[name] = {"method": method, "step": 100 * epoch + 1, "epoch": epoch, "seed": seed}
        models[name]["model.pretrained"] = f"{name}.pt"
        expected.setdefault(method, {}).setdefault(100 * epoch + 1, set()).add(name)
    ((axis, series),) = labelled(models).curves().items()
    assert axis == "step"
    assert {one.name: {step: set(own) for step, own in one.steps.items()} for one in series} == expected


def test_epochs_are_drawn_as_epochs():
    assert list(labelled({f"m{n}": {"method": "a", "epoch": n, "step": n} for n in (1, 2)}).curves()) == [
        "epoch"
    ]


def test_runs_with_one_checkpoint_each_make_no_curve():
    assert not labelled({f"m{n}": {"method": f"runs/bs{n}/best", "step": n} for n in (1, 2, 3)}).curves()


def test_evaluation_seeds_make_neither_a_curve_nor_a_mean():
    found = labelled({f"m{n}": {"method": "a", "eval_seed": n} for n in range(3)})
    assert not found.curves() and [len(method.models) for method in found.methods] == [1, 1, 1]


def test_another_numeric_label_gives_a_curve_over_seeds():
    found = labelled(
        {f"m{a}{s}": {"method": "wise", "alpha": a / 2, "seed": s} for a in range(3) for s in (0, 1)}
    )
    ((series,),) = found.curves().values()
    assert (series.name, series.steps) == ("wise", {a / 2: [f"m{a}0", f"m{a}1"] for a in range(3)})
    assert [method.key for method in found.methods] == ["wise alpha=0.0", "wise alpha=0.5", "wise alpha=1.0"]


def test_curves_seeds_and_label_columns():
    counts = {(0, 2): 4, (1, 2): 6, (2, 2): 9, (0, 10): 8, (1, 10): 10}
    for (seed, step), count in counts.items():
        checkpoint("ft", seed, step, f"s{seed}_e{step}", {"rank": "x"}, set=right(count, 10))
    checkpoint("ft", 2, 10, "s2_e10", {"rank": "x"}, set=right(0, 3))
    build_report("output")
    found = [[float(row[key]) for key in ("at", "value", "sd", "seeds")] for row in table("all.curves")]
    assert found == [
        pytest.approx([2, mean([0.4, 0.6, 0.9]), stdev([0.4, 0.6, 0.9]), 3]),
        pytest.approx([10, 0.9, stdev([0.8, 1]), 2]),
    ]
    assert {path.suffix for path in Path("output/report/charts").glob("*curve*")} == {".png", ".pdf"}
    paper = Path("output/report/tables/paper.md").read_text()
    assert "63.3" in paper and "± 25.2" in paper and "2 of 3 seeds" in paper and "s0_e2" not in paper
    assert [score("s1_e10")[key] for key in ("step", "seed", "labels.rank", "rank")] == ["10", "1", "x", "1"]
    for name, column in {
        "itc-set": "step",
        "all.word_swaps": "step",
        "all.paired_tests": "better.step",
    }.items():
        assert {row[column] for row in table(name)} == {"2", "10"}
