import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vlbench import UserError
from vlbench.errors import MismatchError
from vlbench.tasks.retrieval.custom import Custom

from doubles import runs, toys
from doubles.zero_shot import Colours, Constant, TwoStage, png, run, write, write_captions

CAPTIONS = [[f"caption {image}.{number}" for number in range(1 + image % 3)] for image in range(14)]


def matrices(images):
    """[image, caption] of cosines and of the head's scores, worked out without the engine."""
    texts = [text for image in images for text in CAPTIONS[image]]
    cosines = [[toys.cosine(f"{image}.png", text) for text in texts] for image in images]
    seen = [Image.open(f"{image}.png").tobytes() for image in images]
    heads = [[zlib.crc32(data + text.encode()) / 2**32 for text in texts] for data in seen]
    own = [[text in CAPTIONS[image] for text in texts] for image in images]
    return np.array(cosines), np.array(heads), np.array(own)


def recalls(cosines, own, heads=None, k=None):
    expected = {}
    for name, turn in (("image", np.transpose), ("text", np.asarray)):
        order = np.argsort(-turn(cosines), axis=1)
        for row, scores in zip(order, () if heads is None else turn(heads), strict=False):
            row[:k] = row[:k][np.argsort(-scores[row[:k]])]
        hits = np.take_along_axis(turn(own), order, axis=1)
        expected |= {f"{name}_retrieval_recall@{n}": hits[:, :n].any(axis=1).mean() for n in (1, 5, 10)}
    return expected


def assert_figures(result, expected):
    for name, value in expected.items():
        assert result["metrics"][name] == pytest.approx(value) == result["figures"][name]["estimate"]
    both = expected["image_retrieval_recall@1"] + expected["text_retrieval_recall@1"]
    assert result["total_acc"] == pytest.approx(both / 2)


@pytest.fixture
def dataset():
    return Custom(write_captions("set.json", CAPTIONS))


def test_a_dual_encoder_ranks_by_its_cosine(dataset):
    result, records = run(toys.Dual(), "retrieval", dataset)
    cosines, _, own = matrices(range(14))
    assert_figures(result, recalls(cosines, own))
    query = next(record for record in records if record["direction"] == "text to image")
    order = np.argsort(-cosines[:, 0]).tolist()
    assert (query["text"], query["rank"]) == ("caption 0.0", order.index(0) + 1)
    assert [Path(each["img_path"]).stem for each in query["found"]] == list(map(str, order[:5]))
    assert (result["counts"]["images"], result["counts"]["captions"], result["counts"]["ties"]) == (14, 27, 0)
    assert len(toys.calls("image")) == 14


@pytest.mark.parametrize(("k", "add"), [(3, False), (6, True), (100, False), (0, False)])
def test_a_matching_head_ranks_the_cosines_top_k(dataset, k, add):
    result, _ = run(TwoStage(), "retrieval", dataset, **{"task.top_k": k, "task.add_cosine": add})
    cosines, heads, own = matrices(range(14))
    assert_figures(result, recalls(cosines, own, heads + add * cosines, k))
    assert result["run"]["protocol"].get("top_k", 0) == k
    assert len(toys.calls("image")) == (28 if k else 14)


def test_a_model_without_a_cosine_is_refused_unless_all_pairs_are_asked_for(dataset):
    with pytest.raises(MismatchError, match=r"task\.top_k=all"):
        run(toys.Pair(), "retrieval", dataset)
    assert not toys.calls("load")


@pytest.mark.parametrize(("model", "k"), [(toys.Dual, None), (TwoStage, 4), (toys.Pair, "all")])
def test_an_unreadable_image_leaves_the_gallery_with_its_captions(dataset, model, k):
    write("4.png", "no image")
    with pytest.raises(UserError, match=r"4\.png"):
        run(model(), "retrieval", dataset, **{"task.top_k": k})
    result, _ = run(model(), "retrieval", dataset, on_missing="skip", **{"task.top_k": k})
    cosines, heads, own = matrices([image for image in range(14) if image != 4])
    assert_figures(result, recalls(cosines, own, heads, {None: 0, "all": 99}.get(k, k)))
    assert any("13 of the dataset's 14 images" in note for note in result["notes"])
    assert result["run"]["protocol"]["gallery"]["images"] == 13


@pytest.mark.parametrize(("model", "k"), [(Constant(), None), ("blind_length", "all")])
def test_a_constant_model_scores_chance(model, k):
    dataset = Custom(write_captions("set.json", [[f"first {n}" for n in range(30)], *CAPTIONS]))
    result, records = run(model, "retrieval", dataset, **{"task.top_k": k})
    for figure in result["figures"].values():
        assert figure["estimate"] == pytest.approx(figure["chance"])
    assert result["metrics"]["image_retrieval_recall@5"] == 5 / 15
    assert result["counts"]["ties"] == len(records) == 72
    assert {record["result"] for record in records} == {"incorrect"}


def test_identical_captions_of_two_images_share_the_first_place():
    for colour in ("red", "blue", "green"):
        write(f"{colour}.png", png(colour))
    write("set.csv", "image,caption\nred.png,red\nblue.png,red\nblue.png,blue\ngreen.png,green\n")
    result, _ = run(Colours(), "retrieval", Custom("set.csv"), num_samples=4)
    assert result["metrics"]["text_retrieval_recall@1"] == pytest.approx((0.5 + 1 + 1) / 3)
    assert result["metrics"]["image_retrieval_recall@1"] == 3 / 4
    assert any("ties with a wrong one for first place: 1." in note for note in result["notes"])


@pytest.mark.parametrize(
    ("model", "fault", "items", "resumed"),
    [(toys.Dual, 10, 12, 8), (TwoStage, 24, None, 8), (TwoStage, 24, 12, 0)],
)
def test_a_stopped_run_resumes_with_what_still_holds_for_its_gallery(
    monkeypatch, model, fault, items, resumed
):
    write("my/model/toy.yaml", f"_target_: {model.__module__}.{model.__name__}\nfingerprint: v1")
    dataset = write_captions("set.json", CAPTIONS)
    options = {"config_dir": "my", "cache_dir": None, "batch_size": 4, "task.top_k": 3, "overwrite": False}
    monkeypatch.setenv("TOY_FAULT", f"raise:{fault}")
    with pytest.raises(UserError, match="the toy broke"):
        run("toy", "retrieval", dataset, **options)
    monkeypatch.delenv("TOY_FAULT")
    result, records = run("toy", "retrieval", dataset, max_items=items, **options)
    assert result["run"]["resumed"] == resumed
    assert records == run("toy", "retrieval", dataset, max_items=items, output_dir="afresh", **options)[1]


@pytest.mark.parametrize("option", [{"task.top_k": -1}, {"task.top_k": "many"}, {"task.add_cosine": 2}])
def test_bad_options(dataset, option):
    with pytest.raises(UserError, match=next(iter(option))):
        run(toys.Dual(), "retrieval", dataset, **option)


def test_the_demo_has_samples_of_both_directions(cli):
    code, _, err = cli("-m", *toys.write_configs(), "model=dual", "task=retrieval", "num_samples=2")
    assert code == 0, err
    wrong = runs.result("dual", "retrieval", "demo")["sample_incorrect_outputs"]
    assert [sample["direction"] for sample in wrong] == ["text to image", "image to text"]
    assert any(Path("output/dual").rglob("incor-2.jpg"))
    assert "Retrieval" in Path("output/report/index.html").read_text(encoding="utf-8")
