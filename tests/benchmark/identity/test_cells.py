"""Is it the same task, and the same data?"""

import json
import re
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


def test_a_photo_that_changes_during_the_run_is_not_filed_under_its_old_content():
    class Disturbed(changing.Trained):
        def load(self):
            Image.new("RGB", (24, 16), "red").save("0.png")
            super().load()

    result = run(Disturbed())
    again = run(changing.Trained(), cache_dir=None)
    assert runs.records("Disturbed") == runs.records("Trained")
    assert result["run"]["photos_hash"] == again["run"]["photos_hash"]
