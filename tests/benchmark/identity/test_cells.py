"""Is it the same task, and the same data?"""

import json
import re
import sys
from pathlib import Path

import pytest
from PIL import Image

import vlbench
from vlbench.identity import data_keys
from vlbench.results.schema import read_result

from doubles import changing, runs, toys


@pytest.fixture(autouse=True)
def pairs(empty_folder):
    toys.write_pairs()
    changing.write_config()


def run(model="trained", task="itc", dataset="pairs.csv", **options):
    return vlbench.evaluate(model, task, dataset, **{"config_dir": "my", "num_samples": 0} | options)


def test_a_stopped_run_of_a_task_object_is_not_resumed_under_other_options(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("STOP_AT", "9")
        run(task=changing.Rank(0), cache_dir=None)
    result = run(task=changing.Rank(10), cache_dir=None)
    assert result["run"]["resumed"] == 0
    assert {record["rank"] for record in runs.records("trained", "rank")} == {11, 12}


def test_other_photos_under_the_same_names_are_other_data():
    for folder in ("a", "b", "c"):
        toys.write_pairs(f"{folder}/pairs.csv")
    Image.new("RGB", (24, 16), "red").save("c/3.png")
    for folder in ("a", "b", "c"):
        run(dataset=f"{folder}/pairs.csv", **{"model.name": folder})
    run("blind_length", dataset="c/pairs.csv")
    keys = data_keys(
        {path.parts[1]: read_result(path).run for path in Path("output").glob("*/itc/pairs.json")}
    )
    assert keys["a"] == keys["b"] == keys["blind_length"] != keys["c"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"dataset": "test/pairs.csv"}, "other data"),
        ({"task.probability": "calibrated"}, "other task options"),
        ({"model.option": 1}, "other model options"),
    ],
)
def test_a_replaced_result_is_kept_where_the_run_says(options, said, caplog):
    toys.write_pairs("test/pairs.csv", images=13)
    first, records = run(task="itm"), runs.records("trained", "itm")
    second = run(task="itm", **options)
    assert second == runs.result("trained", "itm") != first
    assert said in caplog.text
    kept = Path(re.search(r"kept as (\S+)", caplog.text)[1])
    assert json.loads(kept.read_text()) == first
    assert runs.records("trained", "itm", output=kept.parents[2]) == records


def test_a_finished_cell_is_left_alone_until_something_changes(monkeypatch):
    first, before = run(num_samples=1), runs.snapshot("output/trained")
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT", "1")
        assert run(num_samples=1, cache_dir=None, batch_size=3) == first
        assert runs.snapshot("output/trained") == before
        more = run(num_samples=2, cache_dir=None, labels={"method": "ours"})
        assert (len(more["sample_correct_outputs"]), more["run"]["labels"]) == (2, {"method": "ours"})
        assert Path("output/trained/itc/sample/pairs/incor-2.jpg").is_file()
        for change in ({"overwrite": True}, {"seed": 1}, {"model.option": 1}):
            with pytest.raises(KeyboardInterrupt):
                run(cache_dir=None, **change)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("")])
def test_a_cell_whose_records_are_damaged_is_not_finished(damage):
    run()
    records = runs.records("trained")
    damage(Path("output/trained/itc/pairs.records.jsonl"))
    run()
    assert runs.records("trained") == records


def test_a_file_that_a_task_opens_by_itself_stops_the_run_if_it_changes():
    class Disturbed(changing.Rank):
        def summarise(self, *arguments):
            Image.new("RGB", (25, 16), "red").save("0.png")
            return super().summarise(*arguments)

    with pytest.raises(vlbench.UserError, match=r"0\.png changed during the run"):
        run(task=Disturbed())
    assert not list(Path("output").rglob("pairs.json"))


@pytest.fixture
def lab(cli, monkeypatch):
    """Runs a user's own task on their own dataset, with the modules as they are now on disk."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run_lab(*more):
        changing.forget_lab()
        code, out, _ = cli("-cd", "my", "model=trained", "task=margin", *runs.PAIRS, *more)
        assert code == 0
        return runs.result("trained", "margin")["total_acc"], "finished earlier" in out

    yield run_lab
    changing.forget_lab()


def test_a_task_without_a_version_is_never_finished_so_an_edit_to_its_helper_counts(lab):
    for margin in (0.0, 0.0, 0.4):
        changing.write_lab(margin)
        assert lab() == (changing.accuracy("pairs.csv", 1.0, margin), False)


def test_a_task_with_a_version_is_finished_until_that_changes(lab):
    changing.write_lab(0.0, version=1)
    assert [lab()[1], lab()[1]] == [False, True]
    changing.write_lab(0.4, version=2)
    assert lab() == (changing.accuracy("pairs.csv", 1.0, 0.4), False)


@pytest.mark.parametrize("group", ["task", "dataset"])
def test_a_fingerprint_counts_if_it_is_written_as_a_property(cli, monkeypatch, group):
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    base = {"task": "itc import Itc", "dataset": "demo import Demo"}[group]
    Path("mine.py").write_text(
        f"from pathlib import Path\nfrom vlbench.tasks.captions.{base} as Base\n"
        "class Mine(Base):\n    version = 1\n    fingerprint = property(lambda _: Path('rules.txt').read_text())"
    )
    Path("my", group).mkdir()
    readers = "demo: vlbench.tasks.captions.demo.Demo" if group == "task" else ""
    Path("my", group, "mine.yaml").write_text(f"_target_: mine.Mine\n{readers}")
    finished = []
    for rules in "aab":
        Path("rules.txt").write_text(rules)
        code, out, _ = cli("-cd", "my", "model=blind_length", "num_samples=0", f"{group}=mine")
        finished.append((code, "finished earlier" in out))
    assert finished == [(0, False), (0, True), (0, False)]


def test_a_datasets_option_counts_though_only_the_task_reads_it(lab):
    changing.write_lab(0.0, version=1)
    for bonus in (0, 0.3):
        assert lab(f"dataset.bonus={bonus}") == (changing.accuracy("pairs.csv", 1.0, -bonus), False)


@pytest.mark.parametrize(
    ("group", "source"),
    [
        ("task", "from vlbench.tasks.captions.itc import Itc\nclass Mine(Itc): pass"),
        ("task", "from vlbench.tasks.captions.itc import Itc\ndef Mine(): return Itc()"),
        ("dataset", "from vlbench.tasks.captions.demo import Demo\nclass Mine(Demo): pass"),
    ],
)
def test_a_subclass_or_a_function_inherits_no_version(cli, monkeypatch, group, source):
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("mine.py").write_text(source)
    Path("my", group).mkdir()
    readers = "demo: vlbench.tasks.captions.demo.Demo" if group == "task" else ""
    Path("my", group, "mine.yaml").write_text(f"_target_: mine.Mine\n{readers}")
    command = ["-cd", "my", "model=blind_length", "num_samples=0"]
    assert ["finished earlier" in cli(*command)[1] for _ in range(2)] == [False, True]
    outcomes = [cli(*command, f"{group}=mine") for _ in range(2)]
    assert [(code, "finished earlier" in out) for code, out, _ in outcomes] == [(0, False)] * 2
