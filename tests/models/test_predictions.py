import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from vlbench.errors import UserError
from vlbench.models.predictions import Predictions

from doubles.forgeries import box, evaluate, perfect_lines, save, write_predictions, write_set


@pytest.fixture
def lines():
    write_set()
    return perfect_lines()


def test_the_usual_spellings_are_read(lines):
    save("saved/maps/t1.npy", (box() / 255 * 0.9)[None])
    Path("set/validation/real/r1.png").rename("set/validation/real/é.png")
    write_predictions(
        [
            {"image": "C:\\data\\real\\r0.png", "label": "Real", "latency": 0.1},
            {"image": unicodedata.normalize("NFD", "é.png"), "label": "0"},
            lines[2] | {"image": "/data/test/tampered/t0.png", "label": 2.0},
            lines[3] | {"mask": "maps\\t1.npy"},
        ]
    )
    result = evaluate(model__path="saved/predictions.jsonl")
    assert (result["total_acc"], result["metrics"]["giou"]) == (1, 1)
    assert result["run"]["model"]["ignored_fields"] == ["latency"]


def test_one_name_in_two_folders_needs_its_folder(lines):
    shutil.copy("set/validation/real/r0.png", "set/validation/real/t0.png")
    write_predictions(lines)
    with pytest.raises(UserError, match=r"line 3: t0\.png could be real/t0\.png or tampered/t0\.png"):
        evaluate()
    lines[2]["image"] = "tampered/t0.png"
    write_predictions([*lines, {"image": "real/t0.png", "label": "real"}])
    assert evaluate()["total_acc"] == 1


def test_predictions_for_another_set_are_refused(lines):
    write_predictions([{"image": "other.png", "label": 0}])
    with pytest.raises(UserError, match="no line for any image"):
        evaluate()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": "t0.png"}, "lines 3 and 4 are both for"),
        ({"image": "tampered/t0.png"}, "lines 3 and 4 are both for"),
        ({"image": None}, 'line 4: a line needs "image"'),
        ({"label": 3}, "line 4: the label 3"),
        ({"objects": [2] * 81}, "line 4: objects holds 2"),
        ({"mask": "absent.png"}, r"line 4: the mask .*absent\.png"),
        ({"mask": "../set/validation/soft_masks/t1_mask.png"}, "line 4: .* is not below"),
        ({"mask": "predictions.jsonl"}, "line 4: .* is not a readable image"),
        ({"mask": "pickled.npy"}, r"line 4: cannot read .*pickled\.npy"),
    ],
)
def test_a_bad_line_is_named_and_never_skipped(lines, change, message):
    save("saved/pickled.npy", np.array([{}]))
    write_predictions([*lines[:3], lines[3] | change])
    with pytest.raises(UserError, match=message):
        evaluate(on_missing="skip")


def test_the_fingerprint_follows_every_file_but_not_the_folder(lines):
    write_predictions(lines)
    first = Predictions("saved").fingerprint
    assert Predictions(shutil.copytree("saved", "moved")).fingerprint == first
    save("saved/t1.png", box(left=11))
    write_predictions([*lines[:3], lines[3] | {"label": 0}], "moved")
    assert len({first, Predictions("saved").fingerprint, Predictions("moved").fingerprint}) == 3


@pytest.mark.parametrize("path", ["saved", "saved/predictions.JSONL"])
def test_the_case_of_the_files_name_does_not_matter(lines, path):
    write_predictions(lines)
    Path("saved/predictions.jsonl").rename("saved/predictions.JSONL")
    assert evaluate(model__path=path)["metrics"]["obj_top1"] == 100


def test_a_plain_folder_of_masks_is_enough():
    write_set()
    save("saved/t0_pred.png", box())
    save("saved/tampered/t1.png.npy", box(left=20) / 255)
    save("saved/r0.png", box() // 2)
    save("saved/r1_mask.jpg", box())
    save("saved/other.png", box())
    result = evaluate()
    assert (result["total_acc"], result["metrics"]["giou"], result["metrics"]["image_auc"]) == (
        0.75,
        0.75,
        None,
    )
    assert (
        "has a pixel above 0.5" in " ".join(result["notes"])
        and result["counts"]["unmatched_predictions"] == 1
    )
    before = Predictions("saved").fingerprint
    Path("saved/t0_pred.png").rename("saved/t0_mask.png")
    assert Predictions("saved").fingerprint != before
    save("saved/t0.png", box())
    with pytest.raises(UserError, match=r"t0\.png and t0_mask\.png are both for"):
        evaluate()


def save_levels(real, tampered, dtype=np.uint8, suffix=".png"):
    """Save a plain folder of masks that peak at the given levels."""
    write_set()
    for name, level in {"r0": real, "r1": 0, "t0": tampered, "t1": tampered}.items():
        save(f"saved/{name}{suffix}", (box() > 0).astype(dtype) * dtype(level))


@pytest.mark.parametrize(
    ("real", "tampered", "dtype", "suffix"),
    [
        (1, 255, np.uint8, ".png"),
        (1, 200, np.int64, ".npy"),
        (1, 65535, np.uint16, ".png"),
        (255, 60000, np.uint16, ".png"),
        (200, 60000, np.int32, ".npy"),
        (0, 1, np.uint8, ".png"),
    ],
)
def test_the_masks_of_a_folder_share_one_scale(real, tampered, dtype, suffix):
    save_levels(real, tampered, dtype, suffix)
    result = evaluate()
    assert (result["total_acc"], result["metrics"]["giou"]) == (1, 1)


@pytest.mark.parametrize(
    ("tampered", "option", "accuracy"), [(255, False, 1), (255, True, 0.75), (1, False, 0.5), (1, True, 0.75)]
)
def test_the_option_decides_the_class_of_a_mask_that_peaks_at_1(tampered, option, accuracy):
    save_levels(1, tampered)
    assert evaluate(task__zero_one_masks=option)["total_acc"] == accuracy


def test_the_scale_rests_on_all_the_datasets_masks_and_on_no_other_file():
    save_levels(1, 255)
    assert evaluate(max_items=1)["total_acc"] == 1
    save_levels(0, 1)
    save("saved/a_plot.png", box())
    result = evaluate()
    assert result["total_acc"] == 1 and "No saved mask has a level above 1" in " ".join(result["notes"])


def test_lines_under_another_name_are_not_passed_over_for_the_masks_beside_them(lines):
    write_predictions(lines)
    Path("saved/predictions.jsonl").rename("saved/mine.jsonl")
    with pytest.raises(UserError, match=r"model\.path=saved/mine\.jsonl"):
        evaluate()


def test_a_score_alone_gives_the_class(lines):
    write_predictions(
        [{"image": line["image"], "score": s} for line, s in zip(lines, [0, "0.7", 0.5, 1], strict=True)]
    )
    assert evaluate()["total_acc"] == 0.5
    for score, message in [(3.5, 'needs a "label" too'), (float("nan"), "not a finite number")]:
        write_predictions([{"image": "r0.png", "score": score}])
        with pytest.raises(UserError, match=f"line 1: .*{message}"):
            evaluate()
