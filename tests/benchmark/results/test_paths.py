import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlbench.results.folder import find_results
from vlbench.results.paths import explain_unjoined, method_in, step_and_seed_in
from vlbench.results.schema import model_labels


@pytest.mark.parametrize(
    ("path", "method", "seed", "step", "epoch"),
    [
        ("logs/ft_seed0/checkpoints/epoch_1.pt", "logs/ft", 0, 1, 1),
        ("lr1e-4_seed_07/epoch=3-step=900.ckpt", "lr1e-4", 7, 900, 3),
        ("out/checkpoint-500", "out", None, 500, None),
        ("runs/bs128/best_epoch_3.pt", "runs/bs128/best", None, 3, 3),
        ("ckpt_20250101/epoch_1.pt", "ckpt_20250101", None, 1, 1),
        ("ckpt_20250101/last.pt", "ckpt_20250101/last", None, None, None),
        ("from_step_5000/epoch_2.pt", "from_step_5000", None, 2, 2),
        ("from_step_5000/last.pt", "from_step_5000/last", None, None, None),
        ("ft_ep10/iter_20k.pth", "ft_ep10", None, 20000, None),
        ("a/epoch_3/step_900.pt", "a", None, 900, 3),
        ("ft/epoch=1-step=100-val_loss=0.65.ckpt", "ft", None, 100, 1),
        ("ft/epoch=1-val/acc=0.65.ckpt", "ft", None, 1, 1),
        ("ft/epoch=1-lr=0.001.ckpt", "ft/lr=0.001", None, 1, 1),
        ("ours_epoch3_loss0.81.pth.tar", "ours", None, 3, 3),
        ("2025-01-01_10-11-12_ft_seed0_lr3/epoch_1.pt", "ft_lr3", 0, 1, 1),
        ("ck/kd_loss0.1_seed0.pt", "ck/kd_loss0.1", 0, None, None),
        ("ck/clip_loss=0.5_epoch2.pt", "ck/clip_loss=0.5", None, 2, 2),
        ("epoch_2/kd_loss0.1.pt", "kd_loss0.1", None, 2, 2),
        ("ft/val_loss=0.5-epoch=2.ckpt", "ft", None, 2, 2),
        ("data_seed0/ft_seed0/last.pt", "data_seed0/ft/last", 0, None, None),
        ("ft_seed1/model_seed1.pt", "ft/model", 1, None, None),
        ("w/ours-neg_loss_weight=0.1-seed0.pt", "w/ours-neg_loss_weight=0.1", 0, None, None),
        ("epoch1-aux_loss=0.1-loss_weight=0.5.pt", "aux_loss=0.1-loss_weight=0.5", None, 1, 1),
        ("train_frac=0.5-epoch=1-val_map_50=0.3.ckpt", "train_frac=0.5", None, 1, 1),
        ("runs/ft_ep10_seed1/final.pt", "runs/ft_ep10/final", 1, None, None),
        ("ft_steps1000/checkpoints/model_best.pt", "ft_steps1000/model_best", None, None, None),
        ("grad_accum_steps=4/model.pt", "grad_accum_steps=4/model", None, None, None),
        ("ft/epoch_3/best.pt", "ft/best", None, 3, 3),
        ("ft/epoch3_step900/last.pt", "ft/last", None, 900, 3),
        ("ft_step100/model.safetensors", "ft/model", None, 100, None),
        ("seed0_data_seed1/step_2.pt", "data_seed1", 0, 2, None),
        ("ft_seed1_data_seed1.pt", "ft_data_seed1", 1, None, None),
        ("more_data_seed1.pt", "more_data", 1, None, None),
        ("version_0/epoch=1-step=100-v1.ckpt", "version_0", None, 100, 1),
        ("2025-01-01/seed0/epoch_1.pt", "2025-01-01", 0, 1, 1),
        ("deep12/ckpt-3b/step_1e5/seed0.5.pt", "deep12/ckpt-3b/step_1e5/seed0.5", None, None, None),
    ],
)
def test_what_a_path_states(path, method, seed, step, epoch):
    counts = {"seed": seed, "step": step, "epoch": epoch}
    assert step_and_seed_in(path) == {name: count for name, count in counts.items() if count is not None}
    assert method_in(path, {}) == method


def test_a_short_form_goes_only_where_the_content_confirms_it():
    assert method_in("ft_s1/model_1000.pt", {"seed": 1, "step": 1000}) == "ft/model"
    assert method_in("vit_s16/model_224.pt", {"seed": 1, "step": 1000}) == "vit_s16/model_224"


RECIPES = [
    "ft",
    "lr1e-4",
    "lr1e-5",
    "v1",
    "v2",
    "bs128",
    "ckpt_20250101",
    "from_step_5",
    "ViT-B-16",
    "alpha0.5",
]
LAYOUTS = [
    "logs/{}_seed{}/checkpoints/epoch_{}.pt",
    "{}/seed={}/epoch=0-step={}-val_loss=0.{}.ckpt",
    "{0}/202501{4:02}_seed-{1}/checkpoint-{2}",
]


@settings(max_examples=200, derandomize=True)
@given(
    st.sampled_from(LAYOUTS),
    st.lists(
        st.tuples(
            st.sampled_from(RECIPES),
            st.integers(0, 20),
            st.integers(0, 200),
            st.integers(0, 99),
            st.integers(1, 28),
        ),
        min_size=2,
        max_size=2,
    ),
)
def test_two_checkpoints_share_a_method_exactly_if_they_share_a_recipe(layout, checkpoints):
    paths = [layout.format(*checkpoint) for checkpoint in checkpoints]
    for path, (_, seed, step, *_) in zip(paths, checkpoints, strict=True):
        assert (step_and_seed_in(path)["seed"], step_and_seed_in(path)["step"]) == (seed, step)
    assert (method_in(paths[0], {}) == method_in(paths[1], {})) == (checkpoints[0][0] == checkpoints[1][0])


def test_methods_that_differ_only_in_a_date_or_a_version_get_advice():
    [dated, versioned] = explain_unjoined(
        ["2025-01-01/ft", "2025-01-02/ft", "l/version_0", "l/version_1", "bs1", "bs2"]
    )
    assert "2025-01-01/ft and 2025-01-02/ft" in dated and "{method}" in dated and "l/version_1" in versioned
    assert "version_{seed}" in versioned


def store_as_released(
    folder, labels, config_labels=None, fingerprint=None, seed=0, cache_dir="auto", **options
):
    model = {"_target_": "lab.Net", "name": "net", **options}
    config = {"model": model, "labels": config_labels or {}, "seed": seed, "cache_dir": cache_dir}
    run = {"config": config, "labels": labels, "fingerprint": fingerprint or folder}
    path = Path("output", folder, "itc", "set.json")
    path.parent.mkdir(parents=True)
    path.write_text(
        json.dumps({"total_acc": 1.0, "number_of_data": 1, "task": "itc", "format_version": 1, "run": run})
    )


def read():
    return {one.model: model_labels(one.result.run) for one in find_results(Path("output"), [])}


def test_a_released_result_gets_its_method_and_its_misread_step_is_corrected():
    path = "from_step_5000/seed1/epoch_2.pt"
    store_as_released(
        "a", {"step": 5000, "epoch": 2, "seed": 1, "model.file": path}, {"model.file": path}, file=path
    )
    store_as_released("b", {"step": 70, "epoch": 2}, file="bs128/best_epoch_2.pt")
    store_as_released("c", {}, file="last.pt")
    assert read() == {
        "a": {"method": "from_step_5000", "seed": 1, "step": 2, "epoch": 2},
        "b": {"method": "bs128/best", "step": 70, "epoch": 2},
        "c": {"method": "c"},
    }


def test_a_released_sweep_over_the_evaluations_seed_has_no_training_seeds():
    store_as_released("net_seed-0", {"seed": 0}, {"seed": 0}, seed=0, file="last.pt")
    store_as_released("net_seed-2", {"seed": 2, "step": 1}, {"seed": 2}, seed=2, file="ft_seed7/step_1.pt")
    store_as_released("net_step-5_seed-0", {"seed": 0, "step": 5}, {"seed": 0, "step": 5}, cache_dir=None)
    assert read() == {
        "net_seed-0": {"method": "net", "eval_seed": 0},
        "net_seed-2": {"method": "ft", "seed": 7, "step": 1, "eval_seed": 2},
        "net_step-5_seed-0": {"method": "net", "seed": 0, "step": 5},
    }


def test_a_released_result_by_an_absolute_path_has_the_method_of_a_new_one(tmp_path_factory, monkeypatch):
    store_as_released("a", {"seed": 0}, file=str(Path("logs/ft_seed0.pt").absolute()))
    output = Path("output").absolute()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    [stored] = find_results(output, [])
    assert stored.result.run.labels == {"method": "logs/ft", "seed": 0}


def test_a_released_evaluators_samples_seen_does_not_split_its_run():
    for step in (1, 2):
        keywords = {"step": step, "samples_seen": 256 * step, "lr": 0.1 / step}
        store_as_released(f"net_step-{step}", keywords, keywords, cache_dir=None)
    assert list(read().values()) == [{"method": "net", "step": 1}, {"method": "net", "step": 2}]
