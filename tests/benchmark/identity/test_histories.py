"""Whatever happened before, a run gives what a fresh run without a cache gives."""

import csv
import os
import shutil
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
