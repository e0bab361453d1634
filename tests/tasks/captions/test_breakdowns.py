import pytest
from scipy.stats import binomtest

from vlbench.tasks.captions.rows import FIRST_IS_TRUE, CaptionRow

from doubles.scripted_captions import Scripted, photo, rows_of, run

RIGHT, WRONG = (0.9, 0.1), (0.1, 0.9)


def test_categories_roll_up_by_their_first_part():
    categories = ["Attribute/color"] * 3 + ["Attribute / size/big", "Count", None]
    result, _ = run(Scripted(), "itc", rows_of(*[RIGHT] * 3, WRONG, RIGHT, WRONG, categories=categories))
    aspects = result["metrics"]["breakdowns"]["aspect"]
    assert {name: (each["accuracy"], each["count"]) for name, each in aspects.items()} == {
        "Attribute": (0.75, 4),
        "Count": (1, 1),
        "(none)": (0, 1),
    }
    wilson = binomtest(3, 4).proportion_ci(method="wilson")
    assert aspects["Attribute"]["interval"] == pytest.approx(list(wilson))
    assert [table["title"] for table in result["tables"]] == ["By aspect", "By category"]


def test_categories_of_one_part_have_no_aspects():
    result, _ = run(Scripted(), "itc", rows_of(RIGHT, WRONG, categories=["a", "b"]))
    assert list(result["metrics"]["breakdowns"]) == ["category"]


@pytest.mark.parametrize(
    ("task", "chances"), [("itc", (1 / 2, 1 / 4, 3 / 8)), ("itm", (1 / 2, 3 / 4, 4 / 6))]
)
def test_each_category_has_its_own_chance(task, chances):
    rows = [
        CaptionRow("0", (photo(0),), ("0.9", "0.1"), "Count/two"),
        CaptionRow("1", (photo(1),), ("0.9", "0.1", "0.2", "0.3"), "Count/four", FIRST_IS_TRUE),
    ]
    found = run(Scripted(), task, rows)[0]["metrics"]["breakdowns"]
    parts = found["category"]["Count/two"], found["category"]["Count/four"], found["aspect"]["Count"]
    assert [part["chance"] for part in parts] == pytest.approx(chances)
