"""Whatever happened before, a run gives what a fresh run without a cache gives."""

import csv
import os
import random
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import vlbench

from doubles import changing, runs, toys

SMALL = st.integers(0, 2)
EVENTS = st.one_of(
    st.tuples(st.just("run"), st.sampled_from(["itc", "itm"])),
    st.tuples(st.just("stop"), st.integers(2, 4)),
    st.tuples(st.sampled_from(["weights", "option", "photo", "caption", "seed", "train"]), SMALL),
)


def expected_scores(weight):
    """Worked out without vlbench."""
    with Path("pairs.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [
        changing.score_of(Image.open(row["image"]).convert("RGB"), row[column], weight)
        for row in rows
        for column in ("positive", "negative")
    ]


@pytest.mark.parametrize("kind", ["config", "config without a fingerprint", "object"])
@settings(max_examples=15)
@given(history=st.lists(EVENTS, min_size=3, max_size=8))
def test_no_history_leaves_a_stale_figure(kind, tmp_path_factory, history):
    os.chdir(tmp_path_factory.mktemp("history"))
    toys.write_pairs(images=6, rows_each=2)
    config_dir = changing.write_config()
    live = changing.Trained()
    live.load()
    state = {"weights": 1.0, "option": 0, "seed": 0, "name": 0}

    def run(task):
        options = {"task": task, "dataset": "pairs.csv", "num_samples": 0, "seed": state["seed"]}
        model = live
        if kind != "object":
            model = "trained"
            options |= {
                "config_dir": config_dir,
                "model.option": state["option"],
                "model.vouches": kind == "config",
            }
        live.seen = 0
        try:
            return vlbench.evaluate(model, cache_dir="cache", **options)
        except vlbench.UserError as error:
            assert "other weights" in str(error)
            return vlbench.evaluate(model, cache_dir="cache", overwrite=True, **options)

    for event, value in [("run", "itc"), *history, ("run", "itc")]:
        if event == "run":
            result = run(value)
            weight = (state["weights"], state["option"])
            Path("fresh.txt").write_text(str(state["weights"]))
            shutil.rmtree("fresh", ignore_errors=True)
            fresh = vlbench.evaluate(
                changing.Trained("fresh.txt", state["option"]),
                value,
                "pairs.csv",
                cache_dir=None,
                output_dir="fresh",
                num_samples=0,
                seed=state["seed"],
            )
            records = runs.records(result["model_name"], value)
            assert records == runs.records("Trained", value, output="fresh")
            assert all(result[key] == fresh[key] for key in ("figures", "metrics", "counts"))
            if value == "itc":
                assert [r[key] for r in records for key in ("pos_score", "neg_score")] == expected_scores(
                    weight
                )
        elif event == "stop":
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("STOP_AT", str(value))
                shutil.rmtree("cache", ignore_errors=True)
                try:
                    run("itc")
                except KeyboardInterrupt:
                    continue
        elif event in ("weights", "train"):
            state["weights"] = float(value)
            live.weights[0] = value
            if kind != "object":
                Path("weights.txt").write_text(str(value))
        elif event == "option":
            state["option"] = live.option = value
        elif event == "photo":
            Image.new("RGB", (24, 16), (value, 200, 0)).save(f"{value}.png")
        elif event == "caption":
            text = Path("pairs.csv").read_text()
            Path("pairs.csv").write_text(text.replace(f"false {value}", f"false  {value}"))
        else:
            state["seed"] = value


EDITS = ("helper", "bonus", "suite", "train", "call")
SUITES = (["a"], ["a", "b"], ["b", "c"])


def replay(history, cli, kind, devices):
    """Make each edit of a history, and hold every figure that follows it to one worked out without vlbench."""
    for number, name in enumerate("abc"):
        toys.write_pairs(f"{name}/{name}.csv", images=4 + number, rows_each=2)
    changing.write_config()
    state = {"helper": 0, "bonus": 0, "suite": 1, "train": 1}
    live, evaluator = changing.Trained(), None
    live.load()
    for edit, value in [("call", 0), *history]:
        state[edit] = value
        if edit != "train" and (edit != "call" or evaluator is None):
            # An author who vouches for their task raises its version with each edit.
            changing.write_lab(state["helper"] / 8, state["helper"] + 1 if kind == "versioned" else None)
            changing.forget_lab()
            entries = [
                f"{{path: {name}/{name}.csv, bonus: {state['bonus'] / 4}}}" for name in SUITES[state["suite"]]
            ]
            Path("ours.yaml").write_text(f"task: margin\ndatasets: [{', '.join(entries)}]")
            if kind == "object":
                evaluator = vlbench.Evaluator(
                    ["ours.yaml"], config_dir="my", devices=devices, cache_dir="cache"
                )
        margin = state["helper"] / 8 - state["bonus"] / 4
        expected = {
            name: changing.accuracy(f"{name}/{name}.csv", float(state["train"]), margin)
            for name in SUITES[state["suite"]]
        }
        mean = sum(expected.values()) / len(expected)
        if kind == "object":
            live.weights[0] = state["train"]
            scores = {f"margin/{name}": value for name, value in (expected | {"ours": mean}).items()}
            assert evaluator(live) == pytest.approx(scores)
            continue
        Path("weights.txt").write_text(str(state["train"]))
        command = ["-cd", "my", "model=trained", "suite=ours.yaml", "num_samples=0", "report=false"]
        command += [f"devices=[{','.join(devices)}]", "cache_dir=cache"]
        code, out, err = cli(*command)
        if "other weights" in err:
            code, out, _ = cli(*command, "overwrite=true")
        assert code == 0
        assert {name: runs.result("trained", "margin", name)["total_acc"] for name in expected} == expected
        assert out.splitlines()[-1].split()[2:4] == ["ours", f"{mean:.1%}"]


@pytest.fixture
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    changing.forget_lab()


@pytest.mark.parametrize("kind", ["versioned", "unversioned", "object"])
@settings(max_examples=5)
@given(history=st.lists(st.tuples(st.sampled_from(EDITS), SMALL), min_size=3, max_size=6))
def test_no_edit_to_a_task_a_dataset_or_a_suite_leaves_a_stale_figure(
    kind, cli, own_modules, tmp_path_factory, history
):
    os.chdir(tmp_path_factory.mktemp("history"))
    replay(history, cli, kind, ["cpu"])


@pytest.mark.parametrize("kind", ["versioned", "object"])
def test_no_edit_leaves_a_stale_figure_on_two_ranks(kind, cli, own_modules):
    """Each command starts a process, so there is one seeded history, which has every kind of edit."""
    history = [("helper", 2), ("bonus", 2), ("suite", 2), ("train", 2)]
    random.Random(kind).shuffle(history)
    replay(history, cli, kind, ["cpu", "cpu:0"])
