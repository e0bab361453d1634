"""Is it the same model?"""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import vlbench
from vlbench.identity import code
from vlbench.state import state_of

from doubles import changing, runs, toys

ROOT = Path(__file__).parents[3]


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


def test_a_neutral_option_keeps_the_cache():
    class Patient(toys.Pair):
        neutral_options = ("delay",)

    assert scores(Patient("v1")) == scores(Patient("v1", delay=0.001))
    assert len(toys.calls("image")) == 12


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


def test_an_unchanged_object_is_served_from_the_cache_after_a_spot_check():
    model = changing.Trained()
    first = scores(model)
    assert scores(model) == first
    assert model.seen <= 12 + 3
    assert scores(fresh := changing.Trained()) == first
    assert fresh.seen == 0


def test_weights_in_a_global_or_a_closure_count():
    weights = np.zeros(2)

    class Closed:
        def score(self):
            return weights

    before = state_of(Closed())
    assert before == state_of(Closed())
    weights[1] = 1e-9
    assert state_of(Closed()) != before


def test_the_state_is_the_same_in_another_process():
    program = (
        "from vlbench.state import state_of\nfrom pathlib import Path\n"
        "class A:\n    def __init__(s): s.a, s.b, s.c, s.d = {'x', 'y', 'z'}, object(), lambda: 1, Path('p')\n"
        "print(state_of(A()))"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env=runs.environment(PYTHONHASHSEED=seed))
        for seed in "12"
    }
    assert len(outputs) == 1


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
    ("changed", "matters"),
    [
        ("vlbench.data.images", True),
        ("vlbench.models.hf_dual", True),
        ("vlbench.models.siglip_text", True),
        ("tokenizers", True),
        ("sentencepiece", True),
        ("pillow", True),
        ("vlbench.models.vilt", False),
        ("vlbench.models.api.judge", False),
        ("vlbench.report.page", False),
        ("hydra-core", False),
    ],
)
def test_the_key_covers_what_changes_a_score_and_little_else(changed, matters, monkeypatch):
    from vlbench.identity import ModelIdentity
    from vlbench.models.hf_dual import HfDual

    def key():
        code.code_of_modules.cache_clear()
        return ModelIdentity(HfDual("./checkpoint"), {}).key

    monkeypatch.setattr(HfDual, "fingerprint", "weights")
    before, module, version = key(), code._module, code._version
    monkeypatch.setattr(code, "_version", lambda name: "99" if name == changed else version(name))
    monkeypatch.setattr(
        code, "_module", lambda name: (b"edited", module(name)[1]) if name == changed else module(name)
    )
    after = key()
    code.code_of_modules.cache_clear()
    assert (after != before) == matters
