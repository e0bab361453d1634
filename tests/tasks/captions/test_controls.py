"""The controls and the learned blind baseline, through whole runs."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vlbench
from vlbench.errors import MismatchError, UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.models.blind_words import BlindWords
from vlbench.plan.controls import GREY
from vlbench.tasks.captions.itc import Itc
from vlbench.tasks.captions.rows import FIRST_IS_TRUE, CaptionRow

from doubles import runs, toys
from doubles.scripted_captions import Rows, photo, run


class Red(vlbench.PairScorer):
    """A score is the photo's red value, plus a half if the caption names that value."""

    score_kind, uses_device = "score", False

    def __init__(self):
        self.most_captions = 0

    def score(self, images, texts):
        self.most_captions = max(self.most_captions, *map(len, texts))
        reds = [image.getpixel((0, 0))[0] for image in images]
        return [
            [red + (text == f"red {red}") / 2 for text in row] for red, row in zip(reds, texts, strict=True)
        ]


def red_rows(count, per_photo=1):
    reds = [n // per_photo for n in range(count)]
    return [CaptionRow(str(n), (photo(red),), (f"red {red}", f"not {n}")) for n, red in enumerate(reds)]


def table(count=12):
    lines = [f"{photo(n // 2).path},a red thing {n},a blue thing {n % 5}" for n in range(count)]
    Path("pairs.csv").write_text("\n".join(["image,positive,negative", *lines]))


def only_result(pattern):
    (path,) = Path("output").glob(f"{pattern}/itc/pairs.json")
    return json.loads(path.read_text(encoding="utf-8")), runs.records(path.parents[1].name)


def test_shuffled_shows_and_records_another_rows_photo():
    rows = red_rows(12, per_photo=2)
    real, _ = run(Red(), "itc", rows)
    result, records = run(Red(), "itc", rows, control="shuffled")
    assert (real["total_acc"], result["total_acc"]) == (1, 0)
    for row, record in zip(rows, records, strict=True):
        assert record["own_img_path"] == row.images[0].path != record["img_path"]
        assert record["neg_score"] == int(Path(record["img_path"]).stem)
    assert sorted(r["img_path"] for r in records) == sorted(row.images[0].path for row in rows)
    assert [result["run"][key] for key in ("items_hash", "photos_hash")] == [
        real["run"][key] for key in ("items_hash", "photos_hash")
    ]
    assert result["run"]["identity"]["data"] != real["run"]["identity"]["data"]
    assert run(Red(), "itc", rows, control="shuffled")[1] == records
    assert run(Red(), "itc", rows, control="shuffled", seed=1)[1] != records


@pytest.mark.parametrize("seed", range(8))
def test_no_row_gets_a_copy_or_a_crop_of_any_of_its_photos(seed):
    rng = random.Random(seed)
    paths = [photo(n).path for n in range(5)]
    paths += [shutil.copy(path, f"{path}.copy.png") for path in paths]
    refs = [ImageRef(path, box) for path in paths for box in (None, (0, 0, 9, 9))]
    rows = [CaptionRow(str(n), tuple(rng.sample(refs, rng.choice([1, 2]))), ("a", "b")) for n in range(12)]
    for row, record in zip(rows, run(Red(), "itc", rows, control="shuffled", seed=seed)[1], strict=True):
        seen = {scores[0] for scores in record.get("scores", [[record["pos_score"]]])}
        assert not seen & {int(Path(image.path).name[0]) for image in row.images}


def test_rows_of_one_photo_cannot_be_shuffled():
    with pytest.raises(UserError, match="too few that are not its own"):
        run(Red(), "itc", red_rows(3, per_photo=3), control="shuffled")


@pytest.mark.parametrize("task", ["itc", "itm"])
def test_blank_is_grey_and_is_resampled_by_the_rows_own_photos(task):
    model = Red()
    result, records = run(model, task, red_rows(20), control="blank", batch_size=4)
    assert {record["img_path"] for record in records} == {GREY}
    assert result["figures"]["total_acc"]["cluster"] == "own_img_path"
    low, high = result["figures"]["total_acc"]["interval"]
    assert high - low < 0.5
    assert model.most_captions == 8
    assert task == "itm" or {record["pos_score"] for record in records} == {128}


@pytest.mark.parametrize("control", ["shuffled", "blank"])
def test_a_sample_shows_what_the_model_saw(control):
    rows = [CaptionRow(str(n), (photo(200 * n),), ("a", "b")) for n in range(2)]
    result, _ = run(Red(), "itc", rows, control=control, num_samples=1)
    seen = Image.open(result["sample_incorrect_outputs"][0]["img_path"]).getpixel((0, 0))
    pixels = np.asarray(Image.open(next(Path("output").rglob("incor-1.jpg")))).astype(int)
    shares = {
        colour: (abs(pixels - colour).max(-1) < 6).mean() for colour in {seen, (0, 90, 160), (200, 90, 160)}
    }
    assert [colour for colour, share in shares.items() if share > 0.02] == [seen]


def test_a_dual_encoder_needs_no_new_embedding_and_the_real_result_stays(cli):
    table()
    command = [*toys.write_configs(), "model=dual", "model.fingerprint=one", *runs.PAIRS]
    assert cli(*command)[0] == 0
    real = runs.snapshot("output/dual")
    assert cli(*command, "control=shuffled", "overwrite=true")[0] == 0
    assert len(toys.calls("image")) == 6
    assert runs.snapshot("output/dual") == real
    result, records = only_result("dual?*")
    assert result["run"]["control"] == {"kind": "shuffled", "of": "dual"}
    for record in records:
        assert record["pos_score"] == pytest.approx(toys.cosine(record["img_path"], record["pos_txt"]))


def test_a_sweep_skips_what_has_nothing_to_control(cli):
    table()
    code, out, err = cli(
        *toys.write_configs(), "-m", "model=pair,blind_words", "control=none,shuffled", *runs.PAIRS
    )
    assert code == 0, out + err
    assert "A blind model reads no photos" in " ".join((out + err).split())
    assert len(list(Path("output").glob("*/itc/pairs.json"))) == 3


@pytest.mark.parametrize("task", ["tot", "retrieval", "classification"])
def test_other_tasks_refuse_a_control(task):
    with pytest.raises(MismatchError, match="control=blank is for the tasks that match captions"):
        vlbench.evaluate(toys.Dual(), task, "demo", control="blank")


def test_an_evaluator_takes_a_control():
    rows = Rows(red_rows(6))
    assert list(vlbench.Evaluator(rows)(Red()).values()) == [1]
    assert list(vlbench.Evaluator(rows, control="shuffled")(Red()).values()) == [0]


def test_a_users_own_key_named_control_replaces_no_photo(cli):
    table()
    assert cli(*toys.write_configs(), "model=pair", "+control=canny", *runs.PAIRS)[0] == 0
    result, records = only_result("pair")
    assert "own_img_path" not in records[0]
    assert "control=canny is not one of vlbench's controls (shuffled, blank)" in result["notes"][0]


def test_two_ranks_give_the_records_of_one(cli):
    table(40)
    sweep = [
        *toys.write_configs(),
        "-m",
        "model=pair,blind_words",
        "control=none,shuffled,blank",
        *runs.PAIRS,
        "cache_dir=null",
    ]
    assert cli(*sweep)[0] == 0
    done = runs.run_process(*sweep, "devices=[cpu,cpu]", "output_dir=two")
    assert done.returncode == 0, done.stderr
    models = [path.parents[1].name for path in Path("output").glob("*/itc/pairs.json")]
    assert len(models) == 4
    assert [runs.records(model, output="two") for model in models] == list(map(runs.records, models))


def test_the_learner_resumes_to_the_same_records(cli, monkeypatch):
    table(40)
    assert cli("model=blind_words", *runs.PAIRS, "output_dir=whole")[0] == 0
    score = Itc.score

    def stopping(*arguments):
        yield from list(score(*arguments))[:15]
        raise UserError("Stopped.")

    with monkeypatch.context() as patch:
        patch.setattr(Itc, "score", stopping)
        assert cli("model=blind_words", *runs.PAIRS)[0] != 0
    assert cli("model=blind_words", *runs.PAIRS)[0] == 0
    result, records = only_result("blind_words")
    assert result["run"]["resumed"] == 15
    assert records == runs.records("blind_words", output="whole")


def without_photos(count, captions, images=1, matches=None):
    refs = [tuple(ImageRef(f"{n}-{place}.jpg") for place in range(images)) for n in range(count)]
    return [CaptionRow(str(n), refs[n], captions(n), None, matches) for n in range(count)]


@pytest.mark.parametrize("task", ["itc", "itm"])
def test_the_learner_goes_by_each_tables_own_answers(task):
    """The second run has the captions of the first, so a cached score would get every row wrong."""
    for true in (0, 2):
        rows = without_photos(40, lambda n: (f"red {n}", f"blue {n}", f"pink {n}"), matches=((0, true),))
        assert run("blind_words", task, rows)[0]["total_acc"] == 1


@pytest.mark.parametrize("task", ["itc", "itm"])
def test_a_learners_result_says_that_it_learns_and_that_itm_gives_a_lower_bound(task):
    rows = without_photos(10, lambda n: (f"red {n}", f"blue {n}"))
    learned, other = (run(model, task, rows)[0] for model in ("blind_words", "blind_length"))
    assert (learned["run"]["model"]["learns"], "learns" in other["run"]["model"]) == (True, False)
    assert ("lower bound" in str(learned["notes"])) == (task == "itm")
    assert "lower bound" not in str(other.get("notes"))


def test_the_learner_tosses_a_coin_except_between_identical_captions():
    rows = without_photos(1000, lambda n: ("a on b", "b on a") if n else ("same", "same"), 1, FIRST_IS_TRUE)
    result, _ = run("blind_words", "itc", rows)
    assert 0.45 < result["total_acc"] < 0.55
    assert result["counts"]["ties"] == 1


def test_the_learner_cannot_tell_two_photos_apart():
    result, _ = run("blind_words", "itc", without_photos(9, lambda n: ("a cat", f"a dog {n}"), images=2))
    assert (result["metrics"]["text_score"], result["metrics"]["image_score"]) == (0, 0)


@pytest.mark.parametrize("task", ["tot", "retrieval", "classification"])
def test_the_learner_is_refused_where_there_are_no_false_captions_to_learn(task):
    with pytest.raises(MismatchError, match="blind_words is not one"):
        vlbench.evaluate("blind_words", task, "demo")


def test_the_learner_refuses_rows_of_one_photo():
    with pytest.raises(UserError, match="all these rows have the same photo"):
        run("blind_words", "itc", red_rows(3, per_photo=3))


def test_the_check_finds_a_learner_that_reads_a_rows_own_answer(cli, monkeypatch):
    assert cli("check", "blind_words")[0] == 0

    def cheat(self, rows, seed):
        return [[float((0, c) in row.matches) for c in range(2)] for row in rows]

    monkeypatch.setattr(BlindWords, "cross_validate", cheat)
    code, out, _ = cli("check", "blind_words")
    assert code == 1
    assert "own answer" in " ".join(out.split())


@pytest.mark.parametrize("text", ["image,caption\n1.jpg,a cat\n", "image,positive,negative\n1.jpg,a cat,\n"])
def test_a_table_without_false_captions_names_the_command_that_makes_them(text):
    Path("pairs.csv").write_text(text)
    with pytest.raises(UserError, match="vlbench negatives"):
        vlbench.evaluate("blind_words", "itc", "pairs.csv")


def test_the_learner_solves_spatial_relations_until_their_answers_are_exchanged(shared):
    result, records = run("blind_words", "itc", "Relation_spatial_vg", data_root=str(shared / "data"))
    assert result["total_acc"] > 0.9
    rng = random.Random(0)
    rows = [
        CaptionRow(
            each["id"],
            (ImageRef(each["img_path"]),),
            tuple(rng.sample([each["pos_txt"], each["neg_txt"]], 2)),
        )
        for each in records[::4]
    ]
    assert 0.45 < vlbench.evaluate("blind_words", "itc", Rows(rows), num_samples=0)["total_acc"] < 0.55
