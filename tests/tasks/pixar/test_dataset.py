from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlbench.errors import UserError
from vlbench.tasks.pixar.dataset import Metadata, PixarDataset, read_metadata, stratified_order

from doubles.forgeries import box, save, write_set


def ids(**options):
    return [item.id for item in PixarDataset("set", **options).items()]


def test_test_falls_back_to_validation_and_no_other_split_does():
    write_set()
    assert ids() == ["real/r0.png", "real/r1.png", "tampered/t0.png", "tampered/t1.png"]
    with pytest.raises(UserError, match=r"no train/.*dataset\.split=validation"):
        ids(split="train")
    write_set(generators=["flux2"], real=1, split="test")
    assert ids() == ["real/r0.png", "tampered/t0.png"]


@pytest.mark.parametrize("root", ["outer", "outer/set/validation"])
def test_a_root_that_is_one_level_off_is_put_right(root):
    write_set("outer/set")
    with pytest.raises(UserError, match=r"dataset\.root=\S*outer/set dataset\.split=validation"):
        PixarDataset(root).items()


def test_every_file_is_listed_or_counted():
    folder = write_set()
    save(folder / "real/café ☕.JPG", box())
    (folder / "real/notes.txt").touch()
    (folder / "real/._r0.png").touch()
    (folder / "real/r1.png").unlink()
    dataset = PixarDataset("set")
    assert [item.id for item in dataset.items()][:2] == ["real/café ☕.JPG", "real/r0.png"]
    assert dataset.left_out == {"not_an_image": ["real/notes.txt"], "mapped_but_absent": ["real/r1.png"]}


def test_another_splits_images_are_not_absent():
    write_set()
    Path("set/train/tampered").mkdir(parents=True)
    Path("set/validation/tampered/t1.png").rename("set/train/tampered/t1.png")
    dataset = PixarDataset("set")
    assert (len(dataset.items()), dataset.counts()) == (3, {})


def test_the_subset_is_the_one_that_the_authors_script_picks():
    write_set(generators=["qwen"] * 35, real=35)
    # From compute_split in the authors' preprocess/split_pixar.py, on the entries "0" to "34".
    chosen = sorted([2, 13, 17, 27], key=str)
    assert ids(subset="pixar_0.05") == [
        *(f"real/r{i}.png" for i in chosen),
        *(f"tampered/t{i}.png" for i in chosen),
    ]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [([], "not a JSON object"), ({"t0.png": {}}, r't0\.png.*"type"'), ({"t0.png": {"type": "a"}}, '"entry"')],
)
def test_a_bad_mapping_is_explained(mapping, message):
    write_set()
    save("set/mapping.json", mapping)
    with pytest.raises(UserError, match=message):
        ids(subset="pixar_0.05")


def test_metadata_takes_names_and_indices_and_owns_up_to_the_rest():
    save("a.json", {"cls": ["background", 15, "cat", "unicorn", 81], "text": None})
    assert read_metadata("a.json") == Metadata((15, 80), "", has_unknown_object=True)
    save("a.json", {"cls": "cat"})
    with pytest.raises(UserError, match=r"a\.json"):
        read_metadata("a.json")


@given(st.lists(st.tuples(st.sampled_from("012"), st.sampled_from("abcd")), min_size=1, max_size=80))
def test_every_prefix_keeps_the_share_of_each_class(groups):
    order = stratified_order([(*group, str(index)) for index, group in enumerate(groups)])
    assert sorted(order) == list(range(len(groups)))
    sizes = Counter(label for label, _ in groups)
    assert {groups[index][0] for index in order[: len(sizes)]} == set(sizes)
    for count in range(len(groups)):
        taken = Counter(groups[index][0] for index in order[:count])
        assert all(abs(taken[label] - count * size / len(groups)) < 2 for label, size in sizes.items())


def test_max_items_spreads_over_the_generators():
    write_set(generators=["qwen"] * 12 + ["flux2"] * 6, real=18)
    dataset = PixarDataset("set")
    items = dataset.items()
    taken = Counter(items[index].generator for index in dataset.priority(items)[:12])
    assert taken == {None: 6, "qwen": 4, "flux2": 2}
