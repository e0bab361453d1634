from pathlib import Path

import pytest

from vlbench.config import catalog, suites
from vlbench.errors import UserError


def suite(text, name="mine.yaml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return suites.find_suite(name)


@pytest.mark.parametrize("name", suites.suite_names())
def test_a_built_in_suite_names_tasks_and_datasets_that_exist(name):
    found = suites.find_suite(name)
    assert found.description and found.cells
    assert {cell.task for cell in found.cells} <= catalog.entries("task").keys()
    assert {cell.dataset for cell in found.cells} <= catalog.entries("dataset").keys()


def test_vl_checklist_has_its_56_subsets(shared):
    listed = (shared / "data/vl_checklist/subsets.tsv").read_text().splitlines()[1:]
    assert {cell.name for cell in suites.find_suite("VL-CheckList").cells} == {
        line.split("\t")[0] for line in listed
    }


def test_parts_weigh_equally_or_by_rows_and_absent_ones_not_at_all():
    (mean,) = suite("task: t\ndatasets: [a, {name: rest, by_rows: true, datasets: [b, c]}]").roll_ups
    rows = {"a": 1, "b": 10, "c": 30}
    assert mean.weights({"b": rows["b"]}) == {"b": 1.0}
    assert mean.weights({}) == {}
    weights = mean.weights(rows)
    assert weights["a"] + 0.4 * weights["c"] == pytest.approx((1 + 0.3) / 2)


def test_files_lie_beside_the_suite_and_names_stay_text():
    found = suite(
        "\ufeff# Ours\r\ntask: t\r\ndatasets: [val.csv, 2024_01, {path: t/val.csv, name: 1.10}]", "s/x.yaml"
    )
    assert found.description == "Ours"
    assert [cell.name for cell in found.cells] == ["val", "2024_01", "1.10"]
    assert found.cells[2].options["dataset.path"] == str(Path("s/t/val.csv").absolute())


def test_a_suite_may_have_a_capital_extension_and_a_document_marker():
    assert suite("---\n# Ours\ntask: t\ndatasets: [a]", "MINE.YAML").description == "Ours"


def test_a_path_within_a_hub_dataset_is_not_a_local_one():
    (cell,) = suite("task: t\ndatasets: [{hub: org/name, path: data/test.parquet}]").cells
    assert (cell.options["dataset.hub"], cell.options["dataset.path"]) == ("org/name", "data/test.parquet")


def test_suites_that_include_each_other_many_times_are_read_once():
    suite("task: t\ndatasets: [a]", "0.yaml")
    for level in range(30):
        found = suite(f"suites: [{level}.yaml, {level}.yaml]", f"{level + 1}.yaml")
    assert [cell.name for cell in found.cells] == ["a"]


def test_a_roll_up_serves_other_tasks_unless_one_over_the_same_datasets_fits_better():
    first, second = (suite(f"task: {task}\ndatasets: [a, b]", f"{task}.yaml").roll_ups[0] for task in "xy")
    assert [suites.for_task([first, second], task) for task in "xyz"] == [[first], [second], [first]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets: [a]", "task: NAME"),
        ("task: t\ndataset: [a]", "needs a `task` and its `datasets`"),
        ("task: t\ndatasets: [a]\nby_row: true", "Did you mean by_rows"),
        ("task: t\ndatasets: a", "must be a list"),
        ("task: t\ndatasets: [a/val.csv, b/val.csv]", "lists val twice"),
        ("task: t\ndatasets: [{name: a}]", "An entry is"),
        ("suites: [mine.yaml]", "includes itself"),
        ("suites: [SugarCrep]", "Did you mean SugarCrepe"),
        ("task: [", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UserError, match=message):
        suite(text)
