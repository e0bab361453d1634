"""Forgery sets in the layouts in which they come."""

import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vlbench
from vlbench.errors import UserError
from vlbench.tasks.pixar.custom import Custom

from doubles.forgeries import SIZE, box, save, write_predictions

# Sorted, 1_gt comes after 10_gt, and 1 before 10.
MASKS = {"Tp/1.jpg": "Gt/1_gt.png", "Tp/10.TIF": "Gt/10_mask.png", "Tp/CM/größe.png": "Gt/größe.bmp"}
TRUTH = {"Au/1.jpg": (0, None)} | {image: (2, mask) for image, mask in MASKS.items()}


@pytest.fixture
def casia():
    for index, (image, (_, mask)) in enumerate(TRUTH.items()):
        save(f"CASIA1.0/{image}", Image.new("RGB", SIZE))
        if mask:
            save(f"CASIA1.0/{mask}", box(left=5 * index))
        save(Path("saved", image).with_suffix(".png"), box(left=5 * index) * bool(mask))
    return Path("CASIA1.0")


def truth_of(path, **options):
    root = Path("CASIA1.0").absolute()
    return {
        str(Path(item.path).relative_to(root)): (
            item.label,
            item.mask and str(Path(item.mask).relative_to(root)),
        )
        for item in Custom(path, **options).items()
    }


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_the_commands_in_the_docs_score_a_folder_as_it_is(casia, cli):
    page = (Path(__file__).parents[3] / "docs/pixar.md").read_text(encoding="utf-8")
    [command] = re.findall(r"vlbench (task=pixar .*dataset\.path=CASIA1\.0)$", page, re.MULTILINE)
    code, out, err = cli(*command.split())
    result = json.loads(Path("output/predictions/pixar/CASIA1.0.json").read_text())
    assert (code, result["total_acc"], result["metrics"]["mean_pixel_f1"]) == (0, 1, 1)
    assert result["metrics"]["mask_resolution"] == "native"
    assert "mean pixel F1" in out + err and not re.search("paper's table|mapping.json", out + err)


def test_a_linked_folder_is_named_after_the_link(casia):
    Path("mine").symlink_to(casia)
    assert [Custom(path).name for path in ("mine", casia / "Tp/..")] == ["mine", "CASIA1.0"]


def test_renaming_a_file_that_is_left_out_changes_the_fingerprint(casia):
    def fingerprint():
        dataset = Custom(casia)
        dataset.items()
        return dataset.fingerprint()

    touch(casia / "Gt/7.png")
    before = fingerprint()
    (casia / "Gt/7.png").rename(casia / "Gt/8.png")
    assert fingerprint() != before


def test_lines_are_told_apart_by_any_folder(casia):
    shutil.copytree(casia / "Tp/CM", casia / "Tp/Sp")
    save(casia / "Gt/Sp/größe.png", box())
    images = [*TRUTH, "Tp/Sp/größe.png"]
    write_predictions(
        {"image": f"D:\\sets/{name}", "label": 0 if "Au" in name or "Sp" in name else 2} for name in images
    )
    assert (
        vlbench.evaluate("predictions", "pixar", casia, num_samples=0, **{"model.path": "saved"})["total_acc"]
        == 0.8
    )


@given(
    st.dictionaries(
        st.text("ab1_.", min_size=1, max_size=4).map("x{}x".format),
        st.sampled_from(["_gt", "_MASK", "", None]),
        min_size=1,
    )
)
def test_a_mask_goes_with_the_image_of_its_name(endings):
    shutil.rmtree("set", ignore_errors=True)
    masks = {f"{stem}.jpg": None if end is None else f"{stem}{end}.png" for stem, end in endings.items()}
    touch(*(f"set/Tp/{name}" for name in masks), *(f"set/Gt/{name}" for name in masks.values() if name))
    assert {
        Path(item.path).name: item.mask and Path(item.mask).name for item in Custom("set").items()
    } == masks


def test_what_pairs_with_nothing_is_named_with_the_expected_name(casia):
    (casia / "Gt/10_mask.png").rename(casia / "Gt/1O_gt.png")
    touch(casia / "Tp/Thumbs.db", casia / "Tp/notes.txt", casia / "edges/1.png")
    result = vlbench.evaluate("noise", "pixar", casia, num_samples=0)
    notes = " ".join(result["notes"])
    for part in (
        "Gt/1O_gt.png (expected the image Tp/1O.*)",
        "10_gt.png, 10_mask.png or 10.png",
        "notes.txt",
        "edges",
    ):
        assert part in notes
    assert (result["counts"]["unpaired_masks"], result["counts"]["no_true_mask"]) == (1, 1)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["set/Tp/a.jpg", "set/Gt/a_label.png"], r"expected as a_gt\.png.*a_label\.png"),
        (["set/Tp/a.jpg", "set/Gt/a.png", "set/Gt/a_gt.png"], "two masks"),
        (["set/Tp/a.jpg", "set/Gt/a.png", "set/masks/a.png"], "both Gt/ and masks/"),
        (["set/images/a.jpg"], "no tampered images.*It has: images"),
        (["set/mapping.json"], "dataset=pixar"),
        ([], "does not exist"),
    ],
)
def test_a_folder_that_cannot_be_paired_is_refused(files, message):
    touch(*files)
    with pytest.raises(UserError, match=message):
        Custom("set").items()


@pytest.mark.parametrize("prefix", ["./", "CASIA1.0/", "{}/CASIA1.0/"])
def test_imdlbencos_list(casia, prefix):
    prefix = prefix.format(Path.cwd())
    pairs = [[prefix + image, prefix + mask if mask else "Negative"] for image, (_, mask) in TRUTH.items()]
    save(casia / "list.json", pairs)
    assert truth_of(casia / "list.json") == TRUTH
    assert Custom(casia / "list.json").name == "list"


@pytest.mark.parametrize(
    "labels", [("0", "1"), ("0.0", "2.0"), ("Authentic", "Fake"), ("FALSE", "TRUE"), None]
)
def test_a_table(casia, labels):
    rows = [
        ["Image Path", "GT", "Label"],
        *([image, mask or "", labels and labels[bool(mask)]] for image, (_, mask) in TRUTH.items()),
    ]
    Path("t.csv").write_text(
        "".join(";".join(row if labels else row[:2]) + "\n" for row in rows), encoding="utf-8"
    )
    assert truth_of("t.csv", image_root=casia) == TRUTH


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.png,m.png,maybe\n", "line 2: the label 'maybe'"),
        ("a.png,m.png,1\nb.png,m.png,\n", "line 3 has no label"),
        ("a.png,m.png,1\na.png,m.png,1\n", "is listed in .*line 2 too"),
        ("a.png,m.png,0\nb.png,,1\n", "the other way round"),
        ("a.png,m.png,1\nTotal,,2\n", "since .*line 3 has the label 2"),
        ("a.png,,\n", "no mask and no label"),
    ],
)
def test_a_bad_table_is_refused(rows, message):
    Path("t.csv").write_text(f"image,mask,label\n{rows}")
    with pytest.raises(UserError, match=message):
        Custom("t.csv").items()


@pytest.mark.parametrize("cell", ["NA", "nan", "None", "-", "N/A", "null", ""])
@pytest.mark.parametrize("label", ["", "real"])
def test_a_cell_that_stands_for_no_mask_keeps_its_real_photo(cell, label):
    Path("t.csv").write_text(f"image,mask,label\nt.png,m.png,{label and 'fake'}\nr.png,{cell},{label}\n")
    real = Custom("t.csv").items()[1]
    assert (real.label, list(real.other_files())) == (0, [])


@pytest.mark.parametrize("inverted", [False, True])
def test_the_note_names_the_option_that_makes_photos_with_empty_masks_real(cli, inverted):
    for name, mask in {"t": box(right=11, bottom=11), "r": 0 * box()}.items():
        save(f"{name}.png", Image.new("RGB", SIZE))
        save(f"{name}_gt.png", 255 - mask if inverted else mask)
    Path("t.csv").write_text("image,mask\nt.png,t_gt.png\nr.png,r_gt.png\n")

    def run(*options):
        data = ("dataset=custom", "dataset.path=t.csv", f"dataset.inverted_masks={inverted}")
        code, _, err = cli("task=pixar", "model=noise", "num_samples=0", *data, *options)
        assert code == 0, err
        result = json.loads(Path("output/noise/pixar/t.json").read_text())
        return result["metrics"]["n_gt_real"], " ".join(result["notes"])

    real, notes = run()
    assert real == 0
    assert run(*re.findall(r"dataset\.labels\.\w+=\w+", notes))[0] == 1


def classes_of(*labels, **options):
    """Return the class that each label is given, as its first letter, and the notes."""
    Path("t.json").write_text(
        json.dumps([{"image": f"{n}.png", "label": each} for n, each in enumerate(labels)])
    )
    dataset = Custom("t.json", **options)
    return "".join("rst"[item.label] for item in dataset.items()), " ".join(dataset.notes())


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["true", "fake"], "rt"),
        (["TRUE", "Forged", "synthetic"], "rts"),
        (["real", "false"], "rt"),
        (["false", "true"], "rt"),
        ([False, True], "rt"),
        (["real", "true"], "rt"),
        (["N", "Y"], "rt"),
        (["no", "Yes"], "rt"),
        (["true"], "t"),
        ([0, 1, 2], "rst"),
        ([0, 1, "real", "fake"], "rtrt"),
    ],
)
def test_labels_that_name_no_class_are_read_by_their_company_and_shown(labels, expected):
    classes, notes = classes_of(*labels)
    assert classes == expected and f"{str(labels[0]).lower()} is " in notes


@pytest.mark.parametrize(
    "labels",
    [["true", "fake", "real"], ["true", "false", "fake"], ["1", "fake"], ["no", "real"], ["spliced", "real"]],
)
def test_a_doubtful_label_is_refused_until_the_user_gives_its_class(labels):
    with pytest.raises(UserError, match=rf"entry 0: .*dataset\.labels\.{labels[0]}=tampered"):
        classes_of(*labels)
    for name in ("real", "tampered"):
        assert classes_of(*labels, labels={labels[0]: name, "false": "real"})[0][0] == name[0]


def test_the_users_classes_win():
    assert classes_of(0, 1, labels={0: "fake", 1: "real"}) == ("tr", "")
    assert classes_of(True, False, labels={True: "real"})[0] == "rt"
    with pytest.raises(UserError, match=r"dataset\.labels\.1=real"):
        classes_of(0, 1, labels={0: "fake"})
    with pytest.raises(UserError, match="Did you mean tampered"):
        classes_of(0, labels={0: "tamperd"})


def test_a_parquet_files_own_class_names_say_what_its_numbers_mean():
    import pyarrow
    from pyarrow import parquet

    save("a.png", box())
    image = {"bytes": Path("a.png").read_bytes(), "path": None}
    features = {"info": {"features": {"label": {"names": ["fake", "real"], "_type": "ClassLabel"}}}}
    table = pyarrow.table(
        {"image": [image] * 2, "label": [0, 1]}, metadata={"huggingface": json.dumps(features)}
    )
    parquet.write_table(table, "t.parquet")
    assert [(item.id, item.label) for item in Custom("t.parquet").items()] == [("0", 2), ("1", 0)]


def test_rows_in_memory_are_scored_with_their_own_images():
    photo, mask = Image.new("RGB", SIZE), Image.fromarray(box())
    rows = [
        {"image": photo, "mask": mask, "tampered": True},
        {"image": photo, "mask": None, "tampered": False},
    ]

    class Box(vlbench.Detector):
        def classify(self, images):
            return ["tampered"] * len(images)

        def localise(self, images):
            return [vlbench.Edit(box()) for _ in images]

    result = vlbench.evaluate(Box(), "pixar", rows, num_samples=0)
    assert (result["total_acc"], result["metrics"]["giou"]) == (0.5, 1)


def test_all_splits_are_read_with_a_note_unless_one_is_chosen():
    Path("t.csv").write_text("image,label,split,camera\na.png,real,train,x\nb.png,fake,test,y\n")
    dataset = Custom("t.csv")
    assert len(dataset.items()) == 2
    assert re.search(r"dataset\.split.*not used: 'camera'", " ".join(dataset.notes()))
    assert [item.id for item in Custom("t.csv", split="test").items()] == ["b.png"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pairs.csv", "image,positive,negative\na.png,a cup,a cat\n"),
        ("pairs.csv", "image,positive,negative,label\na.png,a cup,a cat,1\n"),
        ("pairs.csv", "photo,caption,foil,class\na.png,a cup,a cat,noun\n"),
        ("pairs.json", '[["a.png", {"POS": ["a cup"], "NEG": ["a cat"]}]]'),
    ],
)
@pytest.mark.parametrize("task", ["pixar", "diagram"])
def test_a_sweep_over_tasks_skips_a_caption_table(cli, task, name, text):
    save("a.png", box())
    Path(name).write_text(text)
    model = "model=noise" if task == "pixar" else "model=openai"
    arguments = (f"task=itc,{task}", f"{model},blind_length", "dataset=custom", f"dataset.path={name}")
    code, _, err = cli("-m", *arguments, "num_samples=0")
    assert code == 0, err
    assert [path.parent.name for path in Path("output").glob("*/*/pairs.json")] == ["itc"]
