import json
import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pandas
import pytest
from PIL import Image

import vlbench
from vlbench.data import images
from vlbench.tasks.captions.custom import Custom

from doubles import changing, runs, toys

PAGE = (Path(__file__).parents[2] / "docs/training.md").read_text(encoding="utf-8")
EXAMPLES = {name: content for content, name in re.findall(r"```python\n(# (\S+)\n.*?)```", PAGE, re.DOTALL)}


@pytest.fixture(autouse=True)
def data(empty_folder):
    toys.write_pairs("val.csv")
    toys.write_pairs("test.csv", images=8, rows_each=1)
    changing.write_config()


def test_each_call_gives_what_evaluate_gives_and_writes_nothing(monkeypatch, tmp_path):
    Path("mine.yaml").write_text(
        "task: itc\ndatasets: [{name: both, by_rows: true, datasets: [val.csv, test.csv]}]"
    )
    monkeypatch.setenv("VLBENCH_CACHE", str(tmp_path))
    evaluator, model = vlbench.Evaluator(["mine.yaml"]), changing.Trained()
    model.load()
    before, found = runs.snapshot("."), []
    for weight in (1, 2, 1):
        model.weights[0] = weight
        found.append(evaluator(model, step=weight))
    assert (runs.snapshot("."), runs.snapshot(tmp_path)) == (before, {})
    assert found[0] == found[2] != found[1]
    val, test = (vlbench.evaluate(model, dataset=f"{name}.csv")["total_acc"] for name in ("val", "test"))
    both = pytest.approx((36 * val + 8 * test) / 44)
    assert found[2] == {"itc/val": val, "itc/test": test, "itc/mine": both, "itc/mine/both": both}


def test_annotations_are_read_once_and_a_changed_photo_is_seen(monkeypatch):
    reads, items = [], Custom.items
    monkeypatch.setattr(Custom, "items", lambda self: reads.append(1) or items(self))
    evaluator = vlbench.Evaluator("val.csv")
    evaluator(toys.Dual())
    for index in range(12):
        Image.new("RGB", (9, 9), (0, index, 0)).save(f"{index}.png")
    scores = evaluator(toys.Dual())
    assert len(reads) == 1
    assert scores["itc/val"] == vlbench.evaluate(toys.Dual(), dataset="val.csv")["total_acc"]


def test_tables_and_objects_are_datasets_too():
    expected = vlbench.evaluate(toys.Dual(), dataset="val.csv")["total_acc"]
    frame = pandas.read_csv("val.csv")
    assert vlbench.evaluate(toys.Dual(), dataset=frame.to_dict("records"))["total_acc"] == expected
    assert list(vlbench.Evaluator([frame, Custom("val.csv")])(toys.Dual()).values()) == [expected] * 2


def test_with_an_output_dir_every_step_is_kept_with_its_labels():
    evaluator = vlbench.Evaluator(["val.csv"], output_dir="output", num_samples=0, labels={"method": "ours"})
    scores = {step: evaluator(toys.Dual(salt=str(step)), step=step)["itc/val"] for step in (10, 20)}
    stored = [json.loads(path.read_text()) for path in sorted(Path("output").glob("*/itc/val.json"))]
    assert [(result["run"]["labels"], result["total_acc"]) for result in stored] == [
        ({"method": "ours", "step": step}, score) for step, score in scores.items()
    ]


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ([], "at least one"),
        (["absent.csv"], "absent.csv"),
        (["SugarCrep"], "Did you mean"),
        (["val.csv", "a/val.csv"], "both be scored"),
    ],
)
def test_a_mistake_is_found_before_the_first_call(datasets, message):
    toys.write_pairs("a/val.csv")
    with pytest.raises(vlbench.UserError, match=message):
        vlbench.Evaluator(datasets)


@pytest.fixture
def training(monkeypatch):
    """What the examples import as the user's own code, built anew."""
    from doubles import training

    for name, module in {
        "my_training": training.open_clip_run,
        "my_finetuning": training.transformers_run,
    }.items():
        monkeypatch.setitem(sys.modules, name, training.Lazy(module))
    return training


def test_a_seeded_run_ends_with_the_same_weights_and_decodes_each_photo_once(training, monkeypatch):
    decoded, open_image = [], images.open_raw
    monkeypatch.setattr(images, "open_raw", lambda *args: decoded.append(1) or open_image(*args))

    def train(evaluate):
        run = training.open_clip_run()
        evaluator = vlbench.Evaluator(["val.csv"], workers=1) if evaluate else None
        for step in range(3):
            run.train_step()
            if evaluator:
                evaluator(vlbench.wrap(run.model, run.preprocess, run.tokenizer), step=step)
        assert all(module.training for module in run.model.modules())
        return [(weight.tolist(), weight.grad.tolist()) for weight in run.model.visual.parameters()]

    assert train(True) == train(False)
    assert len(decoded) == 12


def test_the_plain_loop_of_the_docs(training):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    Path("loop.py").write_text(EXAMPLES["loop.py"])
    runpy.run_path("loop.py")
    assert [event.step for event in EventAccumulator("runs/logs").Reload().Scalars("itc/val")] == [2, 4]


def test_the_lightning_callback_of_the_docs(training):
    Path("example.py").write_text(EXAMPLES["with_lightning.py"])
    assert 0 <= runpy.run_path("example.py")["trainer"].callback_metrics["itc/val"] <= 1


def test_the_trainer_callback_of_the_docs(training):
    Path("example.py").write_text(EXAMPLES["with_trainer.py"])
    history = runpy.run_path("example.py")["trainer"].state.log_history
    logged = [entry for entry in history if "itc/val" in entry]
    assert [entry["step"] for entry in history if "loss" in entry] == [entry["step"] for entry in logged]
    stored = [json.loads(path.read_text()) for path in sorted(Path("output").glob("*/itc/val.json"))]
    assert len(logged) == 2
    assert [(e["step"], e["itc/val"]) for e in logged] == [
        (r["run"]["labels"]["step"], r["total_acc"]) for r in stored
    ]


def test_two_ddp_ranks_give_the_figures_of_one_process_and_never_hang():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = runs.environment(
        MASTER_ADDR="127.0.0.1",
        MASTER_PORT=str(port),
        WORLD_SIZE="2",
        OMP_NUM_THREADS="1",
        GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo",
    )
    ranks = [
        subprocess.Popen([sys.executable, "-m", "doubles.ddp_run"], env=environment | {"RANK": rank})
        for rank in "01"
    ]
    try:
        assert [rank.wait(600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (json.loads(Path(f"rank{rank}.json").read_text()) for rank in "01")
    assert first["together"] == second["together"] == first["again"] == first["alone"]
    _, photos, processes = zip(*map(str.split, toys.calls("image")), strict=True)
    assert (len(photos), len(set(photos)), len(set(processes))) == (12, 12, 2)
    assert "distributed=False" in first["forgotten"]
    assert "Rank 1 failed" in first["failed"] and "NaN" in second["failed"]
    assert len(list(Path("output").glob("*/itc/val.json"))) == 2


@pytest.mark.parametrize(
    ("earlier", "later"),
    [({"fingerprint": "before"}, {"fingerprint": "after"}), ({"max_items": 30}, {"max_items": 10})],
    ids=["other weights", "fewer rows"],
)
def test_a_step_that_is_repeated_after_a_restart_sets_the_earlier_result_aside(earlier, later):
    def call(max_items=None, fingerprint=None):
        evaluator = vlbench.Evaluator(["val.csv"], output_dir="output", num_samples=0, max_items=max_items)
        score = evaluator(toys.Dual(fingerprint, salt=str(fingerprint)), step=10)["itc/val"]
        return score, runs.result("Dual_step-10", dataset="val")

    (_, first), (score, second) = call(**earlier), call(**later)
    assert second["total_acc"] == score
    assert [json.loads(path.read_text()) for path in Path("output/.replaced").rglob("val.json")] == [first]


def test_a_note_is_logged_once_for_each_dataset(caplog):
    class Noting(toys.Dual):
        def notes(self):
            return ["Its head is untrained."]

    evaluator = vlbench.Evaluator(["val.csv", "test.csv"])
    evaluator(Noting())
    evaluator(Noting())
    assert caplog.text.count("Its head is untrained.") == 2


def test_a_suite_that_is_named_like_its_file_keeps_its_mean():
    Path("val.yaml").write_text("task: itc\ndatasets: [val.csv, test.csv]")
    scores = vlbench.Evaluator(["val.yaml"])(toys.Dual())
    assert scores["itc/val"] == vlbench.evaluate(toys.Dual(), dataset="val.csv")["total_acc"]
    assert scores["itc/val/mean"] == pytest.approx((scores["itc/val"] + scores["itc/test"]) / 2)


def test_two_suites_of_one_name_are_refused(cli):
    for folder, file in {"a": "val", "b": "test"}.items():
        Path(folder).mkdir()
        Path(folder, "mine.yaml").write_text(f"task: itc\ndatasets: [../{file}.csv]")
    with pytest.raises(vlbench.UserError, match="both called mine"):
        vlbench.Evaluator(["a/mine.yaml", "b/mine.yaml"])
    code, _, err = cli("-m", "model=blind_length", "suite=a/mine.yaml,b/mine.yaml")
    assert code == 1 and "both called mine" in err
