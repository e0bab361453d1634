import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import f1_score, precision_recall_fscore_support

import vlbench
from vlbench.errors import UserError
from vlbench.interfaces.detector import OBJECTS
from vlbench.models.predictions import Predictions

from doubles.forgeries import box, evaluate, perfect_lines, save, write_predictions, write_set


@pytest.fixture
def folder():
    return write_set()


@pytest.fixture
def lines(folder):
    lines = perfect_lines()
    write_predictions(lines)
    return lines


def note_on(result, name):
    [note] = [note for note in result["notes"] if name in note]
    return note


class Doubter(vlbench.Detector):
    """Calls everything real, and finds the box all the same."""

    def __init__(self):
        self.localised = []

    def classify(self, images):
        return ["real"] * len(images)

    def localise(self, images):
        self.localised += [Path(image.info["source"].path).name for image in images]
        return [vlbench.Edit(mask=box() > 0) for _ in images]


def test_a_perfect_detector_scores_1(lines):
    result = evaluate()
    metrics = result["metrics"]
    assert {metrics[name] for name in ("giou", "ciou", "pixel_f1", "pixel_roc_auc", "obj_micro_f1")} == {1}
    assert {metrics[name] for name in ("accuracy", "obj_top1", "obj_top5")} == {100}
    assert result["run"]["protocol"]["mask_resolution"] == metrics["mask_resolution"] == "native"


def test_every_tampered_image_is_localised_whatever_its_predicted_class(folder):
    model = Doubter()
    metrics = evaluate(model)["metrics"]
    assert model.localised == ["t0.png", "t1.png"]
    assert (metrics["accuracy"], metrics["giou"], metrics["end_to_end"]["giou"]) == (50, 1, 0)


def test_parts_that_are_never_given_are_null(lines):
    write_predictions([{"image": line["image"], "label": line["label"]} for line in lines])
    result = evaluate(num_samples=4)
    metrics = result["metrics"]
    for name in (
        "giou",
        "ciou",
        "pixel_roc_auc",
        "combined_f1",
        "obj_top1",
        "obj_macro_f1",
        "semantic_similarity",
    ):
        assert metrics[name] is None, name
    assert metrics["per_model_metrics"]["qwen"]["pix_TP"] is None
    assert metrics["paper_table"]["in_domain"] == {"binary_acc": 100} | dict.fromkeys(
        ["pixel_recall", "pixel_f1", "giou", "ciou"]
    )
    assert result["counts"]["no_predicted_mask"] == 0


def test_classes_and_objects_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    folder = write_set(generators=["qwen"] * 20, real=8)
    for index in range(6):
        save(folder / f"full_synthetic/s{index}.png", box())
    names = [f"{kind}{i}.png" for kind, count in (("r", 8), ("s", 6), ("t", 20)) for i in range(count)]
    true, predicted = np.repeat([0, 1, 2], [8, 6, 20]), rng.integers(3, size=34)
    true_objects, scores = rng.random((20, 81)) < 0.1, rng.random((34, 81))
    for index, row in enumerate(true_objects):
        save(folder / f"metadata/t{index}_cls.json", {"cls": np.flatnonzero(row).tolist()})
    write_predictions(
        {"image": name, "label": int(label), "objects": row.tolist()}
        for name, label, row in zip(names, predicted, scores, strict=True)
    )
    metrics = evaluate()["metrics"]
    ours = [
        [row[key] for row in metrics["per_class_metrics"].values()] for key in ("precision", "recall", "f1")
    ]
    np.testing.assert_allclose(ours, precision_recall_fscore_support(true, predicted)[:3])
    for average in ("micro", "macro"):
        expected = f1_score(true_objects, scores[14:] >= 0.5, average=average, zero_division=0)
        assert metrics[f"obj_{average}_f1"] == pytest.approx(expected)


def test_equal_object_scores_find_nothing(folder, lines):
    save(folder / "metadata/t0_cls.json", {"cls": ["person"]})
    write_predictions([line | {"objects": [0] * 81} for line in lines])
    assert evaluate()["metrics"]["obj_top5"] == 0


def test_no_prediction_is_wrong_and_named(lines):
    write_predictions(lines[:3])
    result = evaluate(num_samples=1)
    assert (result["total_acc"], result["metrics"]["giou"], result["metrics"]["obj_top1"]) == (0.75, 0.5, 50)
    assert result["counts"]["no_prediction"] == 1
    assert "no prediction" in note_on(result, "t1.png")


def test_no_predicted_mask_is_an_empty_one(lines):
    write_predictions([*lines[:3], lines[3] | {"mask": None}])
    result = evaluate()
    assert (result["total_acc"], result["metrics"]["ciou"], result["counts"]["no_predicted_mask"]) == (
        1,
        0.5,
        1,
    )
    assert "no predicted mask" in note_on(result, "t1.png")


def test_no_true_mask_is_classified_and_named(folder, lines):
    (folder / "soft_masks/t1_mask.png").unlink()
    result = evaluate(num_samples=4)
    assert (result["number_of_data"], result["metrics"]["giou"], result["counts"]["no_true_mask"]) == (
        4,
        1,
        1,
    )
    assert "no true mask" in note_on(result, "t1.png")
    assert result["metrics"]["paper_table"]["in_domain"]["giou"] is None


def test_a_damaged_true_mask_stops_the_run_or_is_skipped(folder, lines):
    (folder / "soft_masks/t1_mask.png").write_text("not a picture")
    with pytest.raises(UserError, match=r"t1_mask\.png.*on_missing=skip"):
        evaluate()
    assert evaluate(on_missing="skip")["counts"]["missing"] == 1


def test_masks_of_other_sizes_are_resized_and_counted(folder, lines):
    save(folder / "soft_masks/t0_mask.png", box().repeat(2, 0).repeat(2, 1))
    save("saved/t1.png", box()[::2, ::2])
    result = evaluate()
    assert result["metrics"]["giou"] == 1
    assert (result["counts"]["resized_true_mask"], result["counts"]["resized_mask"]) == (1, 1)
    assert note_on(evaluate(task__mask_resolution="paper"), "task.mask_resolution=native")


def test_masks_of_0_and_1_are_binary_unless_another_goes_higher(lines):
    save("saved/t1.png", box() // 255)
    result = evaluate()
    assert result["metrics"]["giou"] == 0.5
    assert "task.zero_one_masks=true" in note_on(result, "t1.png")
    assert evaluate(task__zero_one_masks=True)["metrics"]["giou"] == 1
    save("saved/t0.png", box() // 255)
    result = evaluate()
    assert result["metrics"]["giou"] == 1
    assert "task.zero_one_masks=false" in note_on(result, "t1.png")
    assert evaluate(task__zero_one_masks=False)["metrics"]["giou"] == 0


def test_a_wrappers_mask_of_0_and_1_is_binary_unless_told_otherwise(folder):
    class Box(vlbench.Detector):
        def classify(self, images):
            return ["tampered"] * len(images)

        def localise(self, images):
            return [vlbench.Edit(box() // 255) for _ in images]

    assert evaluate(Box())["metrics"]["giou"] == 1
    assert evaluate(Box(), task__zero_one_masks=False)["metrics"]["giou"] == 0


def test_no_mapping_entry_leaves_the_global_figures(lines):
    save("set/mapping.json", {"t0.png": {"type": "qwen"}})
    result = evaluate()
    assert result["metrics"]["n_gt_tampered"] == 2
    assert list(result["metrics"]["per_op_metrics"]) == ["unknown"]
    assert "mapping.json" in note_on(result, "t1.png")
    assert result["metrics"]["paper_table"] == {"ood": None, "in_domain": None}
    assert "in_domain (which lacks gemini). Generators found: qwen." in note_on(result, "paper's table")

    Path("set/mapping.json").unlink()
    metrics = evaluate()["metrics"]
    assert (metrics["giou"], metrics["per_model_metrics"]) == (1, {})


def test_all_irregular_images_are_listed_in_a_file():
    write_set(generators=["qwen"] * 8)
    write_predictions([{"image": "r0.png", "label": 0}, {"image": "elsewhere.png", "label": 0}])
    Path("set/validation/tampered/t7.png").unlink()
    result = evaluate()
    irregular = json.loads(Path("output/predictions/pixar/pixar/irregular.json").read_text())
    assert len(irregular.pop("no_prediction")) == result["counts"]["no_prediction"] == 8
    assert irregular == {"unmatched_predictions": ["elsewhere.png"], "mapped_but_absent": ["tampered/t7.png"]}
    assert (
        note_on(result, "elsewhere.png") and note_on(result, "t7.png") and note_on(result, "irregular.json")
    )


def test_a_text_model_that_cannot_be_had_costs_only_the_similarity(lines):
    write_predictions([line | {"text": "A cat."} for line in lines])
    result = evaluate(task__text_model="./nowhere")
    assert (result["metrics"]["giou"], result["metrics"]["semantic_similarity"]) == (1, None)
    assert "semantic_similarity is null" in note_on(result, "./nowhere")
    assert "A cat." in Path("output/predictions/pixar/pixar/generated_texts.json").read_text()


def test_a_stopped_run_resumes_to_the_same_records_and_pictures(lines, monkeypatch):
    write_predictions([*lines[:2], lines[2] | {"label": "real"}, lines[3]])
    localise = Predictions.localise

    def fail_on_the_last(self, images):
        if images[0].mask.endswith("t1.png"):
            raise RuntimeError("power cut")
        return localise(self, images)

    with monkeypatch.context() as patch, pytest.raises(UserError, match="power cut"):
        patch.setattr(Predictions, "localise", fail_on_the_last)
        evaluate(batch_size=1, overwrite=False)
    resumed = evaluate(batch_size=1, num_samples=2, overwrite=False)
    whole = evaluate(model__name="whole", num_samples=2)
    assert (resumed["run"]["resumed"], whole["run"]["resumed"]) == (3, 0)
    assert resumed["run"]["records_sha256"] == whole["run"]["records_sha256"]
    pictures = [Path(f"output/{name}/pixar/sample/pixar/incor-1.jpg") for name in ("predictions", "whole")]
    assert pictures[0].read_bytes() == pictures[1].read_bytes()


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("classify", "fake", "the label 'fake'"),
        ("classify", True, "the label True"),
        ("localise", box(), "vlbench.Edit"),
        ("localise", vlbench.Edit(mask=box() - 3.5), r"t0\.png.*sigmoid"),
        ("localise", vlbench.Edit(objects=[0.5] * 80), "81 numbers"),
        ("localise", vlbench.Edit(objects=[np.nan] * 81), "nan"),
        ("localise", vlbench.Edit(text=["a"]), "not a string"),
    ],
)
def test_a_detectors_bad_answer_is_explained(folder, method, answer, message):
    model = Doubter()
    setattr(model, method, lambda images: [answer] * len(images))
    with pytest.raises(UserError, match=message):
        evaluate(model)


@pytest.mark.parametrize(
    "option",
    [
        {"task.mask_resolution": "1024"},
        {"task.object_prompt": "a photo"},
        {"task.class_prompts.real": None},
        {"task.paper_table.ood.flux_2": []},
    ],
)
def test_bad_options_are_named(folder, option):
    with pytest.raises(UserError, match=next(iter(option))[:16]):
        evaluate(Doubter(), **option)


def test_a_dual_encoder_is_scored_zero_shot(folder):
    import torch

    class Colours(vlbench.DualEncoder):
        """Grey is real; red is an edited cat."""

        def encode_images(self, images):
            return torch.tensor(
                [[0.0, 1, 0] if i.getpixel((0, 0))[0] == 255 else [1.0, 0, 0] for i in images]
            )

        def encode_texts(self, texts):
            edited = ("was edited", "edited cat")
            return torch.tensor([["real" in text, text.endswith(edited), 0.1] for text in texts])

    result = evaluate(Colours())
    metrics = result["metrics"]
    assert (metrics["accuracy"], metrics["obj_top1"], metrics["obj_micro_f1"], metrics["giou"]) == (
        100,
        100,
        1,
        None,
    )
    assert metrics["obj_macro_f1"] == pytest.approx(1 / len(OBJECTS))
    assert "a real, unedited photo" in result["run"]["score_formula"]


def test_the_demo_runs_with_no_weights_and_prints_the_papers_table(cli):
    code, out, err = cli("task=pixar", "model=noise", "max_items=6", "num_samples=1")
    assert code == 0
    assert "The paper's table" in out + err
    result = json.loads(Path("output/noise/pixar/demo.json").read_text())
    assert (result["counts"]["listed"], result["metrics"]["n_gt_real"]) == (36, 1)
    assert list(result["metrics"]["per_model_metrics"]) == ["filter", "paint", "paste"]
    assert result["metrics"]["giou"] is not None
    assert Image.open("output/noise/pixar/sample/demo/cor-1.jpg").width >= 960
