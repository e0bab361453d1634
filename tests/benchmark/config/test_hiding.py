"""Secrets through whole commands: they reach the wrapper, and are neither written nor printed."""

import json
import logging
from pathlib import Path

import pytest

from doubles import grids, runs, toys

WITNESS = "+hydra.callbacks.witness._target_=doubles.grids.Witness"
OPTIONS = {
    "openai_key=hunter01": "hunter01",
    "key=hunter02": "hunter02",
    "api_keys=[hunter03]": ["hunter03"],
    "api_key_2=hunter04": "hunter04",
    "headers=['X-Gate: hunter05']": ["X-Gate: hunter05"],
    "extra=[[Authorization,hunter06]]": [["Authorization", "hunter06"]],
    "slash='http://me:a/hunter07@host/v1'": "http://me:a/hunter07@host/v1",
    "at='http://me:a@hunter08@host/v1'": "http://me:a@hunter08@host/v1",
    "copy='v1/${.openai_key}/chat'": "v1/hunter01/chat",
    "from_env='v1/${oc.env:GATE_API_KEY}'": "v1/hunter09",
    "mine=hunter10": "hunter10",
    "password=${model.options.mine}": "hunter10",
    "partly='http://me:hunter11@host/${seed}'": "http://me:hunter11@host/0",
    "auth.user=hunter12": {"user": "hunter12"},
    "api_key=86753091": 86753091,
    "class_token=0": 0,
    "passwords=[86753092,'007']": [86753092, "007"],
}
ARGUMENTS = [f"+model.options.{option}" for option in OPTIONS]


class Keyed(toys.Pair):
    def __init__(self, options=None, secret: str = "", **_):
        super().__init__()
        Path("received.json").write_text(json.dumps([options, secret]))


@pytest.fixture
def keyed(write, monkeypatch):
    monkeypatch.setattr("doubles.Keyed", Keyed, raising=False)
    monkeypatch.setenv("GATE_API_KEY", "hunter09")
    write("my/model/keyed.yaml", "_target_: doubles.Keyed\nname: keyed\nin_file: {api_key: hunter13}")
    return [*grids.write_configs(), *runs.PAIRS, "model=keyed"]


def leaks(*texts):
    written = "".join([*texts, repr(runs.snapshot("output"))])
    return [word for word in (*(f"hunter{n:02}" for n in range(1, 15)), "8675309") if word in written]


@pytest.mark.parametrize("route", [[], ["-m", WITNESS]])
def test_no_secret_is_written(cli, keyed, route):
    code, out, err = cli(*keyed, *ARGUMENTS, *route)
    assert code == 0, err
    assert leaks(out, err) == []


@pytest.mark.parametrize("route", [[WITNESS], ["-m", WITNESS]])
def test_a_hidden_value_reaches_a_job_with_its_type(cli, keyed, route):
    assert cli(*keyed, *ARGUMENTS, "+model.secret=1.10", *route)[0] == 0
    expected = {option.split("=")[0].split(".")[0]: value for option, value in OPTIONS.items()}
    assert json.loads(Path("received.json").read_text()) == [expected, "1.10"]


@pytest.mark.parametrize(
    "flags",
    [
        "-c job",
        "-c job --resolve",
        "-c job -p model",
        "-m seed=0,1 -c job",
        "-c all",
        "-c all --resolve",
        "-c hydra",
        "-i config",
    ],
)
def test_no_secret_is_shown(cli, keyed, flags, monkeypatch):
    # Hydra prints --info through the root logger.
    monkeypatch.setattr(logging.root, "handlers", [])
    code, out, err = cli(*keyed, *ARGUMENTS, "+hydra.job.env_set.MY_API_KEY=hunter14", *flags.split())
    assert (code, "<hidden>" in out) == (0, True), err
    assert leaks(out, err) == []


@pytest.mark.parametrize("key", ["key", "layer_key", "teacher_key", "weights_key"])
def test_a_sweep_over_the_keys_of_a_dict_names_its_folders(cli, keyed, key):
    assert cli(*keyed, "-m", f"+model.{key}=ema,layer4")[0] == 0
    assert sorted(path.name for path in Path("output").glob("keyed*")) == [
        f"keyed_{key}-ema",
        f"keyed_{key}-layer4",
    ]
    assert runs.result(f"keyed_{key}-layer4")["run"]["labels"][f"model.{key}"] == "layer4"


@pytest.mark.parametrize("key", ["key", "openai_key"])
def test_a_sweep_over_api_keys_does_not(cli, keyed, key):
    code, out, err = cli(*keyed, "-m", f"+model.{key}=sk-hunter01,sk-hunter02")
    assert (code, len(list(Path("output").glob("keyed*"))), leaks(out, err)) == (0, 2, [])


class Refused(toys.Pair):
    def __init__(self, api_key):
        super().__init__()
        self.api_key = api_key

    def load(self):
        raise RuntimeError(f"the key {self.api_key} is wrong")


@pytest.mark.parametrize("more", [[], ["-m", WITNESS]])
def test_an_error_that_repeats_a_key_does_not_show_it(cli, monkeypatch, more):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    toys.write_pairs()
    Path("my/model").mkdir(parents=True, exist_ok=True)
    Path("my/model/refused.yaml").write_text(f"_target_: {__name__}.Refused\napi_key: null")
    code, out, err = cli("-cd", "my", "model=refused", "model.api_key=hunter01", *runs.PAIRS, *more)
    assert code == 1 and "<hidden>" in out + err
    assert "hunter01" not in out + err + str(runs.snapshot("output"))
