import json
import random
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

import vlbench
from vlbench.errors import MismatchError, UserError
from vlbench.tasks.captions.calibration import calibrate
from vlbench.tasks.captions.itm import Itm

from doubles.scripted_captions import Scripted, rows_of, run


class Angles(vlbench.DualEncoder):
    """A caption is its cosine with every image."""

    def encode_images(self, images):
        import torch

        return torch.tensor([[1.0, 0.0]] * len(images))

    def encode_texts(self, texts):
        import torch

        return torch.tensor([[float(text), (1 - float(text) ** 2) ** 0.5] for text in texts])


class AnglesWithSigmoid(Angles):
    def own_sigmoid(self):
        return 100.0, -12.0


def noisy_pairs(count):
    rng = random.Random(0)
    return [(round(rng.uniform(0.3, 1), 1), round(rng.uniform(0, 0.7), 1)) for _ in range(count)]


def test_a_row_gives_two_items_and_one_half_is_rejected():
    rows = rows_of((0.5, 0.1), (0.51, 0.5))
    result, records = run(Scripted(), "itm", rows, num_samples=1)
    path = rows[0].images[0].path
    assert records[:2] == [
        {"id": "0", "img_path": path, "score": 0.5, "text": "0.5", "label": 1, "result": "incorrect"},
        {"id": "0", "img_path": path, "score": 0.1, "text": "0.1", "label": 0, "result": "correct"},
    ]
    assert (result["number_of_data"], result["counts"]["scored"], result["total_acc"]) == (4, 2, 0.75)
    assert result["metrics"]["calibrated"] is False
    assert set(result["sample_incorrect_outputs"][0]) == {"img_path", "score", "text", "result"}
    assert len(list(Path("output").rglob("*.jpg"))) == 2


@pytest.mark.parametrize("kind", ["probability", "logit"])
def test_metrics_agree_with_scikit_learn(kind):
    result, records = run(Scripted(kind), "itm", rows_of(*noisy_pairs(40)))
    labels, scores = ([record[key] for record in records] for key in ("label", "score"))
    accepted = [score > 0.5 for score in scores]
    for name in ("accuracy", "precision", "recall", "f1"):
        assert result["metrics"][name] == pytest.approx(getattr(metrics, f"{name}_score")(labels, accepted))
    assert result["metrics"]["roc_auc"] == pytest.approx(metrics.roc_auc_score(labels, scores))


def test_precision_is_null_when_nothing_is_accepted():
    result, _ = run(Scripted(), "itm", rows_of((0.2, 0.1)))
    assert [result["metrics"][name] for name in ("precision", "recall", "f1", "roc_auc")] == [None, 0, 0, 1]


def test_a_cosine_is_never_read_as_a_probability():
    result, _ = run(Angles(), "itm", rows_of(*[(0.31, 0.29)] * 6))
    assert (result["total_acc"], result["metrics"]["calibrated"]) == (1, True)
    assert "cross-validation" in result["run"]["score_formula"]
    assert "calibrated" in result["notes"][0]
    assert result["run"]["protocol"] == {}


@pytest.mark.parametrize("score", [1.5, -0.1])
def test_a_probability_outside_its_range_is_refused(score):
    with pytest.raises(UserError, match=f"returned {score} for row 1.*score_kind"):
        run(Scripted(), "itm", rows_of((1, 0), (0.5, score)))


def test_a_probability_is_calibrated_on_request():
    rows = rows_of(*[(0.2, 0.1)] * 4)
    assert run(Scripted(), "itm", rows)[0]["total_acc"] == 0.5
    assert run(Scripted(), "itm", rows, **{"task.probability": "calibrated"})[0]["total_acc"] == 1


def test_calibration_follows_the_seed_and_not_the_place_of_the_data():
    def scores(folder, seed):
        _, records = run(Scripted("logit"), "itm", rows_of(*noisy_pairs(20), folder=folder), seed=seed)
        return [record["score"] for record in records]

    assert scores("here", 0) == scores("there", 0) != scores("here", 1)


def test_one_image_cannot_be_calibrated():
    with pytest.raises(UserError, match=r"at least 2 images.*task=itc"):
        run(Scripted("logit"), "itm", rows_of((3, 1)))


def test_the_models_own_sigmoid():
    result, records = run(AnglesWithSigmoid(), "itm", rows_of((0.13, 0.1)), **{"task.probability": "sigmoid"})
    assert [record["score"] for record in records] == pytest.approx(expit([1, -2]), abs=1e-5)
    assert result["metrics"]["calibrated"] is False
    assert "sigmoid(100 * cosine -12)" in result["run"]["score_formula"]


class Counted(AnglesWithSigmoid):
    fingerprint = "fixed"
    loads = 0

    def load(self):
        Counted.loads += 1


def test_a_cached_sigmoid_run_loads_no_weights(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    Path("my/model").mkdir(parents=True)
    Path("my/model/counted.yaml").write_text(f"_target_: {__name__}.Counted")
    rows, options = rows_of((0.13, 0.1)), {"config_dir": "my", "task.probability": "sigmoid"}
    first, second = (run("counted", "itm", rows, **options)[1] for _ in range(2))
    assert (first, Counted.loads) == (second, 1)


@pytest.mark.parametrize("model", [Angles, Scripted])
def test_a_model_without_a_sigmoid_is_refused_before_it_loads(model):
    class Unloadable(model):
        def load(self):
            pytest.fail("the weights were loaded")

    with pytest.raises(MismatchError, match="probability=auto"):
        run(Unloadable(), "itm", rows_of((0.3, 0.1)), **{"task.probability": "sigmoid"})


def test_an_unknown_probability_is_refused():
    with pytest.raises(UserError, match="Did you mean sigmoid"):
        Itm("sigmod")


@pytest.mark.parametrize(
    ("captions", "images", "labels", "chance"),
    [((0.9, 0.8, 0.1), 1, [1, 1, 0], 2 / 3), (("0.9/0.1", "0.2/0.8"), 2, [1, 0, 0, 1], 1 / 2)],
)
def test_other_shapes_give_an_item_for_each_image_with_each_caption(captions, images, labels, chance):
    result, records = run(Scripted(), "itm", rows_of(captions, images_each=images), num_samples=4)
    assert [record["label"] for record in records] == labels
    assert (result["total_acc"], result["figures"]["total_acc"]["chance"]) == (1, pytest.approx(chance))
    assert len(list(Path("output").rglob("*.jpg"))) == len(labels)


def test_calibration_recovers_what_siglips_sigmoid_loses_on_real_cosines(shared):
    reference = json.loads((shared / "reference" / "siglip_scores.json").read_text())
    rows = reference["datasets"]["Attribute_color_vg"]["rows"]
    cosines = np.array([row[key] for row in rows for key in ("pos_cosine", "neg_cosine")])
    labels = np.tile([True, False], len(rows))
    own = expit(reference["logit_scale"] * cosines + reference["logit_bias"])
    fitted = calibrate(cosines, labels, [row["image"] for row in rows for _ in range(2)], 0).probabilities
    assert (
        np.mean((fitted > 0.5) == labels) > np.mean((own > 0.5) == labels) == pytest.approx(0.507, abs=1e-3)
    )
