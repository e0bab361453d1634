import errno
import signal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vlbench
from vlbench.run import publish
from vlbench.run.journal import Journal
from vlbench.storage.cache import key_of

from doubles import runs, toys


@pytest.fixture
def command(cli):
    """Also leaves a plain run's records in plain/."""
    toys.write_pairs()
    arguments = [*toys.write_configs(), *runs.PAIRS, "model=pair", "batch_size=2", "cache_dir=null"]
    assert cli("-m", *arguments, "task=itc,itm", "output_dir=plain")[0] == 0
    Path("calls.log").unlink()
    return arguments


def assert_as_plain(task="itc"):
    assert runs.records("pair", task) == runs.records("pair", task, output="plain")
    assert runs.result("pair", task)["counts"] == runs.result("pair", task, output="plain")["counts"]
    assert not list(Path("output/pair", task).glob(".*"))


@pytest.mark.parametrize("task", ["itc", "itm"])
def test_a_killed_run_goes_on_from_where_it_stopped(command, cli, task):
    command += [f"task={task}", "model.fingerprint=v1"]
    assert runs.run_process(*command, TOY_FAULT="kill:9").returncode == -signal.SIGKILL
    assert not Path(f"output/pair/{task}/pairs.json").exists()
    code, _, err = cli(*command)
    assert (code, len(toys.calls("image"))) == (0, 12)
    assert "resuming with 24 of 36" in err
    assert_as_plain(task)


def interrupt(cli, monkeypatch, command):
    with monkeypatch.context() as patch:
        patch.setenv("TOY_FAULT", "interrupt:9")
        code, _, err = cli(*command)
    assert (code, "Traceback" in err) == (130, False)


def test_only_a_model_with_a_fingerprint_resumes_after_ctrl_c(command, cli, monkeypatch, caplog):
    interrupt(cli, monkeypatch, command)
    assert (cli(*command)[0], runs.result("pair")["run"]["resumed"]) == (0, 0)
    assert "not resumed, since the model has no fingerprint" in caplog.text
    assert_as_plain()
    command += ["model.fingerprint=v1", "overwrite=true"]
    interrupt(cli, monkeypatch, command)
    assert (cli(*command)[0], runs.result("pair")["run"]["resumed"]) == (0, 24)
    assert_as_plain()


@pytest.mark.parametrize("fingerprints", [(None, None), ("v1", "v2"), ("v1", "v1")])
def test_changed_weights_are_never_mixed_with_a_stopped_runs(command, monkeypatch, fingerprints):
    options = {"dataset": Path("pairs.csv"), "batch_size": 2, "num_samples": 0, "model.name": "pair"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("TOY_FAULT", "interrupt:9")
        vlbench.evaluate(toys.Pair(fingerprints[0], salt="old weights"), **options)
    assert vlbench.evaluate(toys.Pair(fingerprints[1]), **options)["run"]["resumed"] == 0
    assert_as_plain()


def test_rows_whose_image_or_caption_changed_are_scored_again(command, cli, monkeypatch):
    command.append("model.fingerprint=v1")
    interrupt(cli, monkeypatch, command)
    Image.new("RGB", (9, 9), "red").save("0.png")
    Path("pairs.csv").write_text(Path("pairs.csv").read_text().replace("false 13", "other"))
    assert cli(*command)[0] == cli(*command, "output_dir=plain", "overwrite=true")[0] == 0
    assert runs.result("pair")["run"]["resumed"] == 20
    assert_as_plain()


def test_a_disk_that_fills_while_scoring_loses_nothing(command, cli):
    resource = pytest.importorskip("resource")
    command.append("model.fingerprint=v1")
    options = {"config_dir": "my", "batch_size": 2, "cache_dir": None, "model.fingerprint": "v1"}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(vlbench.UserError, match="Make room and run the same command"):
            vlbench.evaluate("pair", dataset=Path("pairs.csv"), **options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert cli(*command)[0] == 0
    assert 0 < runs.result("pair")["run"]["resumed"] < 36
    assert_as_plain()


def test_a_disk_that_fills_while_writing_leaves_the_earlier_result_whole(command, cli, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    command.append("model.fingerprint=v1")
    assert cli(*command, "max_items=5")[0] == 0
    before = runs.snapshot("output/pair")
    with monkeypatch.context() as patch:
        patch.setattr(publish.os, "fsync", full)
        code, _, err = cli(*command)
    assert (code, "No space left" in err) == (1, True)
    assert before.items() <= runs.snapshot("output/pair").items()
    assert cli(*command)[0] == 0
    assert runs.result("pair")["run"]["resumed"] == 36
    assert_as_plain()


@given(
    values=st.lists(st.text() | st.floats(allow_nan=False, allow_infinity=False), max_size=6), data=st.data()
)
def test_a_cut_or_damaged_journal_gives_only_true_outcomes(tmp_path, values, data):
    path = tmp_path / "journal"
    path.unlink(missing_ok=True)
    outcomes = {key_of(str(index)): {"value": value} for index, value in enumerate([0, *values])}
    journal = Journal(path, "run")
    for key, outcome in outcomes.items():
        journal.add(key, outcome)
    journal.close()
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(content[: data.draw(st.integers(0, len(content)))])
    journal = Journal(path, "run")
    for key, outcome in outcomes.items():
        if key not in journal:
            journal.add(key, outcome)
    assert list(journal.outcomes(list(outcomes))) == list(outcomes.values())
    journal.close()
