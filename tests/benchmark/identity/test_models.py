"""Is it the same model?"""

import argparse
import importlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from omegaconf import OmegaConf

import vlbench
from vlbench import identity
from vlbench.storage.cache import cache_files, key_of
from vlbench.storage.files import user_cache_dir

from doubles import changing, runs, toys


@pytest.fixture(autouse=True)
def pairs(empty_folder):
    toys.write_pairs()
    changing.write_config()


def scores(model, **options):
    result = vlbench.evaluate(model, dataset="pairs.csv", num_samples=0, overwrite=True, **options)
    return [record["pos_score"] for record in runs.records(result["model_name"])]


def bought():
    return len(Path("bought.log").read_text().split())


def test_a_sweep_over_an_option_under_one_fingerprint_scores_each_value(cli):
    assert cli("-m", "--config-dir", "my", *runs.PAIRS, "model=trained", "model.option=0,1,2")[0] == 0
    for option in range(3):
        found = [record["pos_score"] for record in runs.records(f"trained_option-{option}")]
        assert found == scores(changing.Trained(option=option), cache_dir=None)


def test_a_stopped_run_is_not_resumed_under_another_option(monkeypatch):
    options = {"config_dir": "my", "cache_dir": None}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("STOP_AT", "9")
        scores("trained", **options)
    assert scores("trained", **options, **{"model.option": 1}) == scores(
        changing.Trained(option=1), cache_dir=None
    )


def test_options_called_name_or_token_may_choose_the_scores():
    class Chosen(changing.Trained):
        def __init__(self, name, token):
            super().__init__()
            self.name, self.token = name, token

        def score(self, images, texts):
            return super().score(images, [[self.name + self.token + text for text in row] for row in texts])

    found = [tuple(scores(Chosen(*options))) for options in ("ab", "cb", "ac")]
    assert len(set(found)) == 3


def test_a_neutral_option_keeps_the_cache(monkeypatch):
    monkeypatch.setattr(toys.Pair, "neutral_options", ("delay",))
    options = {"config_dir": toys.write_configs()[1], "model.fingerprint": "v1"}
    assert scores("pair", **options) == scores("pair", **options, **{"model.delay": 0.001})
    assert len(toys.calls("image")) == 12


def test_the_options_of_a_users_wrapper_count_wherever_its_module_lies(cli, monkeypatch):
    monkeypatch.setattr(changing.Trained, "__module__", "vlbench.models.mine")
    assert cli("-m", "--config-dir", "my", *runs.PAIRS, "model=trained", "model.option=0,1")[0] == 0
    assert runs.records("trained_option-0") != runs.records("trained_option-1")


@pytest.mark.parametrize("change", ["weights", "attribute", "hidden"])
def test_an_object_that_is_changed_between_calls_gets_its_new_scores(change, monkeypatch):
    model = changing.Trained()
    before = scores(model)
    if change == "weights":
        model.weights += 1
    elif change == "attribute":
        model.option = 1
    else:
        monkeypatch.setitem(changing.HIDDEN, "shift", 1.0)
    toys.write_pairs("other/pairs.csv", images=20)
    after = scores(model)
    assert after == scores(model, cache_dir=None) != before
    vlbench.evaluate(model, dataset="other/pairs.csv", output_dir="other")
    monkeypatch.setitem(changing.HIDDEN, "shift", 0.0)
    # Nothing of the changed model was kept under the name of the first.
    shutil.copytree("other", ".", dirs_exist_ok=True)
    assert scores(changing.Trained()) == scores(changing.Trained(), cache_dir=None)


def test_an_object_that_only_points_to_its_other_weights_gets_their_scores():
    class Averaged(vlbench.PairScorer):
        """Its two sets of weights differ on one caption only, so that a few rows cannot tell them apart."""

        uses_device, fingerprint = False, "v1"

        def __init__(self):
            self.active = self.raw = np.array([0.25])
            self.ema = np.array([0.75])

        def score(self, images, texts):
            return [[self.active[0] if text == "true 5" else 0.5 for text in row] for row in texts]

    model = Averaged()
    assert set(scores(model)) == {0.25, 0.5}
    model.active = model.ema
    assert set(scores(model)) == {0.75, 0.5}


def test_an_object_is_scored_afresh_and_leaves_no_score_on_disk(tmp_path):
    model = changing.Trained()
    assert scores(model, cache_dir=tmp_path) == scores(model, cache_dir=tmp_path)
    assert model.seen == 2 * 12
    assert {label for file in cache_files(tmp_path) for label in file.labels} <= {"hashes of files"}


def test_two_judges_of_one_class_name_and_fingerprint_keep_their_own_replies(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    for lab, value in {"lab_a": 0.9, "lab_b": 0.1}.items():
        Path(f"{lab}.py").write_text(
            "import vlbench\nfrom vlbench.interfaces.judge import Answer\n"
            "class MyJudge(vlbench.Judge):\n    uses_device, fingerprint = False, 'v1'\n"
            f"    def answer(self, question): return Answer({value})\n"
        )
        importlib.invalidate_caches()
        judge = importlib.import_module(lab).MyJudge()
        result = vlbench.evaluate(judge, task="diagram", num_samples=0, max_items=1, **{"model.name": lab})
        assert result["total_acc"] == pytest.approx(value)


def test_a_judges_replies_are_bought_once_for_each_of_its_configs():
    for value in (0.7, 0.2, 0.7):
        options = {
            "config_dir": "my",
            "num_samples": 0,
            "max_items": 1,
            "overwrite": True,
            "model.value": value,
        }
        assert vlbench.evaluate("paid", task="diagram", **options)["total_acc"] == pytest.approx(value)
    assert bought() == 8


def judge(model="paid", **options):
    options = {"config_dir": "my", "num_samples": 0, "max_items": 1} | options
    return vlbench.evaluate(model, task="diagram", **options)["total_acc"]


def test_a_hidden_option_of_a_judge_counts_and_a_new_api_key_does_not():
    Path("my/model/paid.yaml").write_text("_target_: doubles.changing.Tokened")
    for token, key, expected in [("Yes", "one", 0.9), ("No", "one", 0.1), ("No", "two", 0.1)]:
        assert judge(**{"model.answer_token": token, "model.api_key": key}) == pytest.approx(expected)
    assert bought() == 8


@pytest.mark.parametrize("uses_device", [False, True])
def test_a_served_judge_is_always_asked_again_without_a_cache(monkeypatch, uses_device):
    monkeypatch.setattr(changing.Paid, "uses_device", uses_device)
    assert [judge(), judge(), bought()] == pytest.approx([0.7, 0.7, 4])
    answer = changing.Paid.answer
    monkeypatch.setattr(changing.Paid, "answer", lambda self, question: answer(changing.Paid(0.2), question))
    assert [judge(cache_dir=None), judge(cache_dir=None), bought()] == pytest.approx([0.2, 0.2, 12])


def test_earlier_replies_whose_hidden_option_is_unknown_go_to_one_value_with_a_note():
    Path("my/model/paid.yaml").write_text("_target_: doubles.changing.Tokened")
    options = {"config_dir": "my", "num_samples": 0, "max_items": 1, "model.api_key": "one"}

    def evaluate(token):
        return vlbench.evaluate("paid", task="diagram", **options, **{"model.answer_token": token})

    # The first release kept replies under the judge's bare class name and fingerprint.
    evaluate("Yes")
    [file] = [file for file in cache_files(user_cache_dir()) if file.labels == ["replies of Tokened"]]
    file.path.rename(file.path.with_stem(key_of("replies Tokened v1").hex()))
    shutil.rmtree("output")
    adopted, other = evaluate("Yes"), evaluate("No")
    assert [adopted["total_acc"], other["total_acc"], bought()] == pytest.approx([0.9, 0.1, 8])
    assert ["without recording its answer_token." in str(one["notes"]) for one in (adopted, other)] == [
        True,
        False,
    ]


def test_a_judge_object_keeps_its_replies_by_its_plain_attributes():
    @dataclass
    class Sampling:
        temperature: float = 0.0

    class Counting(changing.Paid):
        def __init__(self):
            self.value, self.sampling, self.calls, self.client = 0.7, Sampling(), 0, None

        def answer(self, question):
            self.calls, self.client = self.calls + 1, object()
            return super().answer(question)

    model = Counting()
    assert [judge(model), judge(model), judge(Counting()), bought()] == pytest.approx([0.7, 0.7, 0.7, 4])
    model.sampling.temperature = 1.0
    assert [judge(model), bought()] == pytest.approx([0.7, 8])
    model.value = 0.2
    assert judge(model) == pytest.approx(0.2)


def test_a_detector_without_a_fingerprint_is_not_resumed_on_labels_that_agree(monkeypatch):
    def accuracy(output_dir):
        result = vlbench.evaluate(changing.Threshold(), task="pixar", output_dir=output_dir, num_samples=0)
        return result["total_acc"], result["run"]["resumed"]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("THRESHOLD", "80")
        patch.setenv("STOP_AT", "33")
        accuracy("stopped")
    monkeypatch.setenv("THRESHOLD", "99")
    assert accuracy("stopped") == accuracy("fresh")


@pytest.mark.parametrize(
    ("library", "matters"),
    [("tokenizers", True), ("sentencepiece", True), ("pillow", True), ("torch", True), ("hydra-core", False)],
)
@pytest.mark.parametrize("model", ["trained", "blind_length"])
def test_the_libraries_that_decode_and_compute_count(model, library, matters, monkeypatch):
    before, installed = key_of_run(model), identity._installed
    monkeypatch.setattr(identity, "_installed", lambda name: "99" if name == library else installed(name))
    assert (key_of_run(model) != before) == matters


@pytest.mark.parametrize(
    "version",
    [
        "vlbench.identity.CORE_VERSION",
        "vlbench.models.blind_length.BlindLength.version",
        "vlbench.tasks.captions.itc.Itc.version",
        "vlbench.tasks.captions.custom.Custom.version",
    ],
)
def test_a_new_version_of_any_part_ends_a_finished_cell(cli, monkeypatch, version):
    def is_finished():
        return "finished earlier" in cli("model=blind_length", *runs.PAIRS)[1]

    assert [is_finished(), is_finished()] == [False, True]
    monkeypatch.setattr(version, 99)
    assert not is_finished()


def key_of_run(model):
    return vlbench.evaluate(model, dataset="pairs.csv", config_dir="my", num_samples=0)["run"]["identity"][
        "model"
    ]


def test_a_config_key_called_runtime_counts(cli):
    Path("my/model/trained.yaml").write_text(
        "_target_: doubles.changing.ByRuntime\nname: trained\nruntime: 0"
    )
    assert cli("-m", "--config-dir", "my", *runs.PAIRS, "model=trained", "model.runtime=0,1")[0] == 0
    assert runs.records("trained_runtime-0") != runs.records("trained_runtime-1")


class Options:
    def __init__(self, value):
        self.value, self.client, self.retry = value, object(), SimpleNamespace(attempts=3)


@pytest.mark.parametrize(
    "holder", [Options, argparse.Namespace, lambda value: OmegaConf.create({"value": value, "unused": "???"})]
)
def test_a_judge_objects_replies_follow_its_options_and_not_its_counter_or_key(holder):
    class Configured(changing.Paid):
        def __init__(self):
            self.args, self.headers, self.calls = holder(value=0.9), {"x-api-key": "one"}, 0

        def answer(self, question):
            self.calls += 1
            return changing.Paid(self.args.value).answer(question)

    model = Configured()
    for value in (0.9, 0.1, 0.9):
        model.args.value, model.headers["x-api-key"] = value, str(model.calls)
        assert judge(model) == pytest.approx(value)
    assert bought() == 8


def test_a_judge_object_may_keep_its_models_id_as_its_name():
    class Named(changing.Paid):
        def __init__(self, model):
            self.name = model

        def answer(self, question):
            return changing.Paid({"small": 0.1, "large": 0.9}[self.name]).answer(question)

    assert [judge(Named("small")), judge(Named("large"))] == pytest.approx([0.1, 0.9])


def test_a_dry_run_counts_earlier_replies_and_leaves_them_for_the_first_real_run(cli):
    judge(**{"model.value": 0.9})
    [file] = [file for file in cache_files(user_cache_dir()) if file.labels[0].startswith("replies of")]
    file.path.rename(file.path.with_stem(key_of("replies Paid v1").hex()))
    shutil.rmtree("output")
    command = ["--config-dir", "my", "model=paid", "task=diagram", "max_items=1", "num_samples=0"]
    assert "Paid calls: 0." in cli(*command, "model.value=0.1", "dry_run=true")[1]
    assert "without recording its value." in " ".join(cli(*command, "model.value=0.9")[1].split())
    assert [judge(**{"model.value": 0.1}), bought()] == pytest.approx([0.1, 8])
