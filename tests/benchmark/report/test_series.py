from pathlib import Path
from statistics import mean, stdev

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlbench.analysis.series import Labelled, Series
from vlbench.report import build_report
from vlbench.report.charts.style import looks_of
from vlbench.results.folder import StoredResult
from vlbench.results.layout import OutputPath
from vlbench.results.schema import Result, Run

from doubles.result_files import rows, score, table, write


def labelled(models):
    """`models` has each name's labels and checkpoint."""
    runs = {
        name: Run(labels=labels, config={"model": {"file": file}}) for name, (labels, file) in models.items()
    }
    results = {name: Result(total_acc=1, number_of_data=1, task="t", run=run) for name, run in runs.items()}
    return Labelled([StoredResult(OutputPath(Path(), "d"), name, result) for name, result in results.items()])


@settings(max_examples=100)
@given(
    st.sets(st.sampled_from(["ours", "plain", "lr1e-4", "lr1e-5", "v1", "v2"]), min_size=1),
    st.sets(st.integers(0, 5), min_size=1),
    st.sets(st.integers(0, 12), min_size=2),
    st.sampled_from(["path", "swept path", "name", "label"]),
)
def test_runs_and_seeds_are_told_apart_wherever_the_difference_is_written(recipes, seeds, epochs, where):
    models, expected = {}, {}
    for recipe in recipes:
        for seed in seeds:
            for epoch in epochs:
                name = f"{recipe}_seed{seed}_epoch_{epoch}" if where == "name" else f"m{len(models)}"
                file = f"runs/{recipe}/seed{seed}/epoch_{epoch}.pt" if "path" in where else None
                more = {"swept path": {"model.file": file}, "label": {"method": recipe}}.get(where, {})
                models[name] = {"step": 100 * epoch, "epoch": epoch, "seed": seed, **more}, file
                expected.setdefault(recipe, {}).setdefault(100 * epoch, set()).add(name)
    found = labelled(models)
    ((axis, series),) = found.curves().items()
    steps = [{step: set(members) for step, members in one.steps.items()} for one in series]
    assert axis == "step" and len(steps) == len(recipes) and all(one in steps for one in expected.values())
    groups = {frozenset(members) for one in expected.values() for members in one.values() if len(members) > 1}
    assert set(map(frozenset, found.seeds().values())) == groups


def test_other_recipes_with_other_seeds_are_not_averaged():
    assert not labelled({"a": ({"seed": 0}, "lr3/seed0.pt"), "b": ({"seed": 1}, "lr4/seed1.pt")}).seeds()


def test_curves_seeds_and_label_columns():
    right = {(0, 2): 4, (1, 2): 6, (2, 2): 9, (0, 10): 8, (1, 10): 10}
    for (seed, step), count in right.items():
        labels = {"seed": seed, "step": step, "rank": "x"}
        write(f"s{seed}_e{step}", "set", rows("1" * count + "0" * (10 - count)), run={"labels": labels})
    write("s2_e10", "set", rows("000"), run={"labels": {"seed": 2, "step": 10, "rank": "x"}})
    build_report("output")
    found = [[float(row[key]) for key in ("at", "value", "sd", "seeds")] for row in table("all.curves")]
    assert found == [
        pytest.approx([2, mean([0.4, 0.6, 0.9]), stdev([0.4, 0.6, 0.9]), 3]),
        pytest.approx([10, 0.9, stdev([0.8, 1]), 2]),
    ]
    assert {path.suffix for path in Path("output/report/charts").glob("*curve*")} == {".png", ".pdf"}
    paper = Path("output/report/tables/paper.md").read_text()
    assert "63.3 (± 25.2)" in paper and "(± 14.1 (2 of 3 seeds))" in paper and "s0_e2" not in paper
    assert [score("s1_e10")[key] for key in ("step", "seed", "labels.rank", "rank")] == ["10", "1", "x", "1"]
    for name, column in {
        "itc-set": "step",
        "all.word_swaps": "step",
        "all.paired_tests": "better.step",
    }.items():
        assert {row[column] for row in table(name)} == {"2", "10"}


def test_no_two_models_or_steps_have_one_colour():
    run = Series("run", {step: [f"e{step}"] for step in range(12)})
    looks = looks_of([f"m{number}" for number in range(20)], [], [run], {})
    assert len({look.colour for look in looks.values()}) == 32
