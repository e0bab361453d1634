from vlbench.data.images import open_image
from vlbench.tasks.captions.demo import Demo


def test_the_demo_has_distinct_rows_in_six_categories_on_bundled_photos():
    rows = Demo().items()
    assert len({row.captions for row in rows}) == len(rows) >= 40
    assert all(len(set(row.captions)) == 2 for row in rows)
    assert {row.category for row in rows} == {"object", "colour", "material", "size", "action", "position"}
    assert all(min(open_image(ref).size) >= 300 for ref in {row.images[0] for row in rows})


def test_the_first_rows_show_different_photos_so_that_a_short_run_can_be_calibrated():
    assert len({row.images for row in Demo().items()[:5]}) == 5
