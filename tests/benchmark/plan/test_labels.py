from pathlib import Path

import pytest

from vlbench.plan.labels import stated_in_paths


@pytest.mark.parametrize(
    ("path", "labels"),
    [
        ("runs/seed1/epoch_10.pt", {"seed": 1, "epoch": 10, "step": 10}),
        ("lr1e-4_seed_07/epoch=3-step=900.ckpt", {"seed": 7, "epoch": 3, "step": 900}),
        ("out/checkpoint-500", {"step": 500}),
        ("from_step_5/iter_20k.pth", {"step": 20000}),
        ("deep12/ckpt-3b/step_1e5/seed0.5.pt", {}),
        ("epoch_latest.pt", {}),
    ],
)
def test_what_a_path_states(path, labels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).touch()
    assert stated_in_paths({"name": "seed9", "weights": path}) == labels


def test_only_files_count_and_only_where_they_agree():
    for name in ("seed1_step2", "seed1_step3"):
        Path(name).touch()
    assert stated_in_paths({"prompt": "step 1, step2", "hub": "org/model-seed4"}) == {}
    assert stated_in_paths({"base": "seed1_step2", "adapter": "seed1_step3"}) == {"seed": 1}
