import csv
import random
from statistics import mean

import pytest

from vlbench.config.suites import find_suite

from doubles.result_files import rows, score, table, write, write_upstream


def test_the_roll_up_of_all_56_subsets(build, shared):
    with (shared / "data/vl_checklist/subsets.tsv").open() as file:
        subsets = list(csv.DictReader(file, delimiter="\t"))
    assert sorted(find_suite("VL-CheckList").roll_ups[0].datasets) == sorted(
        subset["name"] for subset in subsets
    )
    rng, tree = random.Random(0), {}
    for subset in subsets:
        accuracy = round(rng.random(), 4)
        write_upstream("albef", subset["name"], accuracy, rng.randint(9, 1000))
        tree.setdefault(subset["aspect"], {}).setdefault(subset["source"], []).append(accuracy)
    build()
    expected = {
        aspect.replace("_", " ").lower(): mean(map(mean, sources.values()))
        for aspect, sources in tree.items()
    }
    families = {
        family: mean(value for aspect, value in expected.items() if aspect.startswith(family))
        for family in ("object", "attribute", "relation")
    }
    expected |= {**families, "average": mean(families.values())}
    found = table(dataset="VL-CheckList")
    assert {row["figure"].lower(): float(row["value"]) for row in found} == pytest.approx(expected)
    assert len(found) == 17 and not any("incomplete" in row["marks"] for row in found)


def test_an_incomplete_aspect_is_marked_and_not_ranked_with_a_whole_one(build):
    write("whole", "Attribute_color_vg", rows("1100"))
    write("whole", "Attribute_color_vaw", rows("1110"))
    write("part", "Attribute_color_vg", rows("1111"))
    build()
    whole, part = (score(model, figure="Attribute color") for model in ("whole", "part"))
    assert (whole["value"], whole["marks"]) == ("0.625", "")
    assert (part["marks"], part["rank"]) == ("not comparable; incomplete", "")
    assert score("whole", figure="Attribute")["marks"] == "incomplete"


def test_one_subset_over_other_rows_keeps_the_means_apart(build):
    for model, start in {"a": 0, "b": 1}.items():
        write(model, "Attribute_color_vg", rows("1100"))
        write(model, "Attribute_color_vaw", rows("1110", start=start))
    build()
    assert score("b", figure="Attribute color")["not_comparable"] == "other items"


def test_sugarcrepe_is_a_mean_over_rows(build):
    write("a", "SugarCrepe_add_att", rows("10"))
    write("a", "SugarCrepe_add_obj", rows("11111110"))
    build()
    assert float(score("a", figure="Add")["value"]) == pytest.approx(8 / 10)


def test_photos_that_subsets_share_count_once(build):
    answers = "1110" * 25
    for model, start in {"shared": 0, "apart": 100}.items():
        write(model, "Attribute_color_vg", rows(answers))
        write(model, "Attribute_color_vaw", rows(answers, root="moved", start=start))
    build()

    def width(model, **line):
        return float(score(model, **line)["high"]) - float(score(model, **line)["low"])

    alone = width("shared", dataset="Attribute_color_vg")
    assert width("shared", figure="Attribute color") == pytest.approx(alone)
    assert width("apart", figure="Attribute color") == pytest.approx(alone / 2**0.5, rel=0.05)


def test_a_blind_model_is_rolled_up_over_the_subsets_that_the_others_ran(build):
    write("sighted", "Attribute_color_vg", rows("1110"))
    write("blind", "Attribute_color_vg", rows("10001111"), blind=True)
    write("blind", "Attribute_color_vaw", rows("1111"), blind=True)
    build()
    assert [score("blind", figure="Average")[key] for key in ("value", "rank")] == ["0.25", "2"]


def test_many_datasets_of_ones_own_get_one_ranking(build):
    for number in range(9):
        write("a", f"mine_{number}", rows("1" * number + "0" * (8 - number)))
    build()
    assert float(score("a", dataset="9 datasets")["value"]) == pytest.approx(0.5)


def test_an_average_mixes_neither_chances_nor_the_demo(build):
    for number in range(9):
        answers, chance = ("1110", 1 / 2) if number < 6 else ("1000", 1 / 3)
        figures = {"total_acc": {"estimate": answers.count("1") / 4, "chance": chance}}
        write("a", f"mine_{number}", rows(answers), figures=figures)
    write("a", "demo", rows("0000"))
    build()
    assert {row["dataset"]: float(row["value"]) for row in table(figure="Average")} == pytest.approx(
        {"6 datasets (accuracy, chance 50.0%)": 0.75, "3 datasets (accuracy, chance 33.3%)": 0.25}
    )


def test_a_suite_that_the_results_carry(build):
    suite = {"name": "mine", "parts": ["a", {"name": "rest", "parts": ["b", "c"], "by_rows": True}]}
    for dataset, answers in {"a": "00", "b": "10", "c": "111111"}.items():
        write("model", dataset, rows(answers), suites=[suite])
    build()
    assert {row["figure"]: float(row["value"]) for row in table("itc-mine")} == {
        "Average": 7 / 16,
        "Rest": 7 / 8,
    }
