import itertools
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from vlbench.errors import UserError
from vlbench.interfaces.dataset import ImageRef

from doubles.scripted_captions import Rows, Scripted, photo, rows_of, run

SAMPLE_KEYS = {"img_path", "pos_score", "pos_txt", "neg_score", "neg_txt", "result"}


def samples():
    return sorted(Path("output").glob("*/itc/sample/rows/*.jpg"))


def test_a_record_has_exactly_the_documented_fields():
    rows = rows_of(("a cat 0.9", "a dog 0.25"))
    _, records = run(Scripted(), "itc", rows)
    assert records == [
        {
            "id": "0",
            "img_path": rows[0].images[0].path,
            "pos_score": 0.9,
            "pos_txt": "a cat 0.9",
            "neg_score": 0.25,
            "neg_txt": "a dog 0.25",
            "result": "correct",
        }
    ]


def test_comparisons_are_strict_and_unrounded():
    rows = rows_of(
        ("0.5000000001", "0.5"),
        ("0.2", "0.8"),
        ("a 0.5", "b 0.5"),
        ("same 0.7", "same 0.7"),
        ("long 0.9", "long 0.1"),
    )
    result, records = run(Scripted(), "itc", rows)
    assert [record["result"] == "correct" for record in records] == [True, False, False, False, True]
    assert result["total_acc"] == result["metrics"]["accuracy"] == 0.4
    expected = {"listed": 5, "scored": 5, "missing": 0, "ties": 2, "identical": 1, "truncated": 2}
    assert expected.items() <= result["counts"].items()


def test_categories_give_a_breakdown_that_covers_every_row():
    rows = rows_of((1, 0), (0, 1), (1, 0), (0, 1), categories=["size", "size", "colour", None])
    result, records = run(Scripted(), "itc", rows)
    assert result["metrics"]["categories"] == {
        "(none)": {"accuracy": 0, "count": 1},
        "colour": {"accuracy": 1, "count": 1},
        "size": {"accuracy": 0.5, "count": 2},
    }
    assert ["category" in record for record in records] == [True, True, True, False]


def test_both_true_captions_must_win_so_a_third_of_all_orders_do():
    orders = list(itertools.permutations((0.1, 0.2, 0.3)))
    result, records = run(Scripted(), "itc", rows_of(*orders), num_samples=1)
    assert [record["result"] == "correct" for record in records] == [order[2] == 0.1 for order in orders]
    assert result["total_acc"] == result["figures"]["total_acc"]["chance"] == pytest.approx(1 / 3)
    assert [record["pos_score"] for record in records] == [min(order[:2]) for order in orders]
    assert [record["scores"] for record in records] == [[list(order)] for order in orders]
    assert set(result["sample_correct_outputs"][0]) == SAMPLE_KEYS
    assert len(samples()) == 2


def test_two_images_follow_winoground_and_all_orders_give_its_chance_levels():
    orders = list(itertools.permutations((0.1, 0.2, 0.3, 0.4)))
    captions = [(f"x {c0_i0}/{c0_i1}", f"y {c1_i0}/{c1_i1}") for c0_i0, c0_i1, c1_i0, c1_i1 in orders]
    result, records = run(Scripted(), "itc", rows_of(*captions, images_each=2), num_samples=1)
    for record, (c0_i0, c0_i1, c1_i0, c1_i1) in zip(records, orders, strict=True):
        text, image = c0_i0 > c1_i0 and c1_i1 > c0_i1, c0_i0 > c0_i1 and c1_i1 > c1_i0
        assert (record["text_correct"], record["image_correct"]) == (text, image)
        assert (record["result"] == "correct") == (text and image)
    for name, chance in {"text_score": 1 / 4, "image_score": 1 / 4, "total_acc": 1 / 6}.items():
        assert (
            result["figures"][name]["estimate"] == result["figures"][name]["chance"] == pytest.approx(chance)
        )
    assert result["metrics"]["group_score"] == pytest.approx(1 / 6)
    assert set(result["sample_incorrect_outputs"][0]) == SAMPLE_KEYS
    assert len(samples()) == 2


def test_a_row_with_one_unreadable_image_of_two_is_missing():
    rows = rows_of(("1/0", "0/1"), ("1/0", "0/1"), images_each=2)
    Path(rows[0].images[1].path).write_text("not a photo")
    result, records = run(Scripted(), "itc", rows, on_missing="skip")
    assert [record["id"] for record in records] == ["1"]
    assert result["counts"]["missing"] == 1


def test_the_official_headline_is_an_unweighted_mean_over_its_categories():
    rows = rows_of((1, 0), (1, 0), (0, 1), (0, 1), (1, 0), categories=["on", "on", "on", "under", "near"])
    result, _ = run(Scripted(), "itc", Rows(rows, headline=["on", "under"]))
    assert result["total_acc"] == pytest.approx((2 / 3 + 0) / 2)
    assert result["metrics"]["accuracy"] == result["figures"]["accuracy"]["estimate"] == 0.6


def test_rows_without_a_headline_category_say_that_they_give_the_plain_mean():
    rows = rows_of((1, 0), (0, 1), categories=["near", "near"])
    result, _ = run(Scripted(), "itc", Rows(rows, headline=["on"]))
    assert result["total_acc"] == 0.5
    assert "plain mean" in " ".join(result["notes"])


def test_the_picture_shows_the_crop():
    path = photo(0).path
    whole = Image.new("RGB", (200, 100), "red")
    whole.paste("blue", (100, 0, 200, 100))
    whole.save(path)
    row = replace(rows_of((1, 0), folder="other")[0], images=(ImageRef(path, (100, 0, 200, 100)),))
    run(Scripted(), "itc", [row], num_samples=1)
    with Image.open(samples()[0]) as picture:
        for x in (0.3, 0.7):
            assert picture.getpixel((int(picture.width * x), 200)) == pytest.approx((0, 0, 255), abs=4)


def test_fewer_cases_than_samples_are_drawn_and_leftovers_go():
    run(Scripted(), "itc", rows_of((1, 0), (0, 1), (0, 1)), num_samples=5)
    assert [path.name for path in samples()] == ["cor-1.jpg", "incor-1.jpg", "incor-2.jpg"]
    run(Scripted(), "itc", rows_of((1, 0), (1, 0), (1, 0)), num_samples=2)
    assert [path.name for path in samples()] == ["cor-1.jpg", "cor-2.jpg"]


@pytest.mark.parametrize("task", ["itc", "itm"])
def test_a_blind_model_needs_no_photos(task):
    rows = [replace(row, images=(ImageRef(f"absent/{row.id}.jpg"),)) for row in rows_of((1, 0), (0, 1))]
    model = Scripted()
    with pytest.raises(UserError, match="absent"):
        run(model, task, rows)
    model.needs_images = False
    result, _ = run(model, task, rows, num_samples=1)
    assert (result["total_acc"], result["counts"]["missing"]) == (0.5, 0)
    assert len(list(Path("output").rglob("*cor-1.jpg"))) == 2
