from vlbench.data.images import open_image
from vlbench.tasks.captions.demo import Demo

from doubles import runs, toys


def test_the_demo_has_distinct_rows_in_six_categories_on_bundled_photos():
    rows = Demo().items()
    assert len({row.captions for row in rows}) == len(rows) >= 40
    assert all(len(set(row.captions)) == 2 for row in rows)
    assert {row.category for row in rows} == {"object", "colour", "material", "size", "action", "position"}
    assert all(min(open_image(ref).size) >= 300 for ref in {row.images[0] for row in rows})


def test_the_first_rows_show_different_photos_so_that_a_short_run_can_be_calibrated():
    assert len({row.images for row in Demo().items()[:5]}) == 5


def test_the_commands_of_the_manual_run(cli):
    models = [*toys.write_configs("my_configs"), "model=dual", "num_samples=0", "report=false"]
    assert cli("-m", *models, "task=itc,itm,tot")[0] == 0
    assert [runs.result("dual", task, "demo")["number_of_data"] for task in ("itc", "itm", "tot")] == [
        56,
        112,
        12,
    ]
    assert cli(*models, "task.clean_text=true")[0] == 0
    assert runs.result("dual", "itc", "demo")["run"]["protocol"] == {"clean_text": True}
