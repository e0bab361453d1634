import sys
from pathlib import Path

import pytest

WRAPPER = """
from vlbench import PairScorer

class Mine(PairScorer):
    def __init__(self, fault):
        self.fault = fault

    def score(self, images, texts):
        if self.fault:
            raise ValueError(self.fault)
        return [[len(text) % 90 / image.width for text in row] for image, row in zip(images, texts)]
"""


@pytest.fixture(autouse=True)
def own_model(empty_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("checked_wrapper.py").write_text(WRAPPER)
    Path("own/model").mkdir(parents=True)
    Path("own/model/mine.yaml").write_text("_target_: checked_wrapper.Mine\nname: mine\nfault: null\n")
    yield
    sys.modules.pop("checked_wrapper", None)


@pytest.mark.parametrize(
    "arguments",
    [
        "check mine --config-dir own",
        "--config-dir own check mine",
        "check -cd own model=mine",
        "check mine --config-dir own device=cpu",
    ],
)
def test_a_sound_wrapper_exits_with_zero(cli, arguments):
    code, out, _ = cli(*arguments.split())
    assert code == 0
    assert "All 12 checks passed." in out
    assert not Path("output").exists()


def test_a_failure_is_explained_and_exits_with_one(cli):
    code, out, err = cli("check", "mine", "model.fault='[/bold] is broken'", "--config-dir", "own")
    assert code == 1
    assert "FAILED   shapes and finite values: mine.score raised ValueError: [/bold] is broken" in out
    assert "Traceback" not in out + err


def test_an_unknown_model_gets_a_suggestion(cli):
    code, _, err = cli("check", "mien", "--config-dir", "own")
    assert code == 1
    assert "Did you mean mine" in err
