import errno
import json
import random
import re
import shutil
from pathlib import Path

import pytest
import yaml

from vlbench.plan.cells import PlannedCell
from vlbench.run.runner import Clock

from doubles import grids, runs, toys


def folders():
    return sorted(path.name for path in Path("output").glob("[!.]*"))


def test_the_same_command_fills_the_holes_and_leaves_the_rest_alone(run):
    sweep = ["model=pair", "model.fingerprint=v1", "model.salt=a,b", "dataset.path=pairs.csv,b/more.csv"]
    assert run(*sweep, "cache_dir=null")[0] == 1
    before = runs.snapshot("output/pair_salt-a")
    toys.write_pairs("b/more.csv", images=5)
    Path("calls.log").unlink()
    code, out, _ = run(*sweep, "cache_dir=null")
    assert (code, len(toys.calls("image"))) == (0, 2 * 5)
    assert before.items() <= runs.snapshot("output/pair_salt-a").items()
    assert (out.count("36/36"), out.count("15/15"), "2 scored, 2 finished earlier" in out) == (2, 2, True)

    Path("calls.log").unlink()
    assert run(*sweep, "cache_dir=null", "num_samples=1")[0] == 0
    assert (toys.calls("load"), Path("output/pair_salt-b/itc/sample/more/cor-1.jpg").is_file()) == ([], True)
    assert run(*sweep, "cache_dir=null", "overwrite=true")[0] == 0
    assert len(toys.calls("image")) >= 2 * 12


def test_every_problem_is_reported_before_anything_is_scored(run):
    toys.write_pairs("b/holes.csv")
    Path("b/3.png").unlink()
    code, _, err = run("model=pair,blind_length,hf_dual", "dataset.path=pairs.csv,absent.csv,b/holes.csv")
    plan = err[: err.index("Plan: ")]
    assert (code, err.splitlines()[0]) == (1, "Planning 9 cells.")
    for problem in ("absent.csv", "pair / itc / holes may fail", "model.checkpoint is required"):
        assert problem in plan
    assert sorted(map(str, Path("output").glob("*/*/*.json"))) == [
        "output/blind_length/itc/holes.json",
        "output/blind_length/itc/pairs.json",
        "output/pair/itc/pairs.json",
    ]


def test_a_judges_absent_key_is_reported_in_the_plan(run, server):
    sweep = ["model=blind_length,openai", "task=itc,diagram", "dataset=demo"]
    code, _, err = run(*sweep, data=())
    assert (code, "OPENAI_API_KEY" in err[: err.index("Plan: ")], folders()) == (1, True, ["blind_length"])


def test_an_option_that_one_model_lacks_fails_only_its_cells(run):
    code, _, err = run("model=blind_length,pair", "model.salt=x")
    assert (code, "no config key 'model.salt'" in err, folders()) == (1, True, ["pair"])


def test_a_tasks_option_applies_to_the_task_that_has_it(run):
    code, _, err = run("model=pair", "task=itc,itm", "task.probability=auto,calibrated")
    assert (code, "task.probability applies to itm" in err) == (0, True)
    assert sorted(map(str, Path("output").glob("*/*/*.json"))) == [
        "output/pair/itc/pairs.json",
        "output/pair_probability-auto/itm/pairs.json",
        "output/pair_probability-calibrated/itm/pairs.json",
    ]
    assert (
        runs.result("pair_probability-calibrated", "itm")["run"]["config"]["task"]["probability"]
        == "calibrated"
    )
    for tasks in ("task=itc,itm", "task=itc"):
        code, _, err = run("model=pair", tasks, "task.probabilty=calibrated")
        assert (code, "no config key 'task.probabilty'" in err) == (1, True)


def test_a_wrapper_that_loads_in_its_constructor_is_built_once_and_alone(run):
    sweep = ["task=itc,itm", "model=eager", "model.salt=a,b,c"]
    assert run(*sweep)[0] == 0
    assert toys.calls("built") == ["built beside 0"] * 3
    assert folders() == ["Eager_salt-a", "Eager_salt-b", "Eager_salt-c"]
    code, out, _ = run(*sweep, "dry_run=true")
    assert (code, len(toys.calls("built")), "Not built" in out) == (0, 3, True)


def test_checkpoints_keep_their_folders_from_sweep_to_sweep(run):
    def sweep(pattern):
        Path("calls.log").unlink(missing_ok=True)
        assert run("model=trained", f"model.checkpoint=glob({pattern})", "cache_dir=null")[0] == 0
        return len(toys.calls("load"))

    grids.write_checkpoints("runs/seed0/epoch_2.pt")
    assert sweep("runs/*/epoch_*.pt") == 1
    grids.write_checkpoints("runs/seed0/epoch_10.pt")
    assert sweep("runs/*/epoch_*.pt") == 1
    grids.write_checkpoints("runs/seed1/epoch_2.pt", "runs/seed1/epoch_10.pt", "old/seed1/epoch_2.pt")
    assert [sweep("runs/seed1/*"), sweep("runs/seed1/*"), sweep("old/*/*")] == [2, 0, 1]
    assert sweep("*/*/*.pt") == 0
    sweep(Path("runs/*/*").absolute())
    names = ["epoch_10", "epoch_2", "old-seed1-epoch_2", "seed1-epoch_10", "seed1-epoch_2"]
    assert folders() == [f"trained_checkpoint-{name}.pt" for name in names]
    labels = runs.result("trained_checkpoint-seed1-epoch_10.pt")["run"]["labels"]
    assert (labels["step"], labels["seed"]) == (10, 1)


def test_two_sweeps_that_run_together_do_not_share_a_folder(run, monkeypatch):
    grids.write_checkpoints("seed0/last.pt", "seed1/last.pt")
    first, second = (["model=trained", f"model.checkpoint=glob(seed{seed}/*)"] for seed in (0, 1))

    def start_the_second_meanwhile(self):
        monkeypatch.setattr(grids.Trained, "load", lambda self: None)
        assert run(*second)[0] == 0

    monkeypatch.setattr(grids.Trained, "load", start_the_second_meanwhile)
    assert run(*first)[0] == 0
    names = ["trained_checkpoint-last.pt", "trained_checkpoint-seed1-last.pt"]
    assert [runs.result(name)["run"]["fingerprint"] for name in names] == ["seed0/last.pt", "seed1/last.pt"]


@pytest.mark.parametrize("fault", ["interrupt", "kill"])
def test_a_stopped_sweep_keeps_no_name_reserved(run, fault):
    grids.write_checkpoints("seed0/last.pt", "seed1/last.pt")
    sweep = ["-m", *grids.write_configs(), *runs.PAIRS, "model=trained"]
    assert runs.run_process(*sweep, "model.checkpoint=glob(seed0/*)", TOY_FAULT=f"{fault}:1").returncode
    assert run("model=trained", "model.checkpoint=glob(seed1/*)")[0] == 0
    assert (folders(), list(Path("output/.locks").glob("*.name"))) == (["trained_checkpoint-last.pt"], [])


def test_a_failing_load_is_tried_once_for_all_of_a_models_cells(run, monkeypatch):
    monkeypatch.setattr(toys.Pair, "load", lambda self: self.note("load") or 1 / 0)
    code, out, _ = run("model=pair,dual", "task=itc,itm")
    assert (code, "2 scored, 2 failed" in out, len(toys.calls("load"))) == (1, True, 2)


def test_a_finished_grid_needs_to_write_nothing(run, monkeypatch):
    sweep = ["model=pair", "model.fingerprint=v1", "task=itc,itm", "report=true"]
    assert run(*sweep, "report=false")[0] == 0
    mkdir = Path.mkdir

    def read_only(path, *args, **options):
        if "output" in path.parts and not path.is_dir():
            raise OSError(errno.EROFS, "Read-only file system", str(path))
        mkdir(path, *args, **options)

    monkeypatch.setattr(Path, "mkdir", read_only)
    code, out, err = run(*sweep)
    assert (code, "2 finished earlier" in out, "report was not built" in err) == (0, True, True)
    code, _, err = run(*sweep, "model.salt=new", "overwrite=true")
    assert (code, "Read-only file system. Choose another output_dir" in err) == (1, True)


def test_swept_values_become_labels_and_names_as_they_were_typed(run):
    grids.write_checkpoints("1.1", "1.10")
    assert run("model=trained", "model.checkpoint=1.1,1.10", "max_items=4,8", "+labels.method=ours")[0] == 0
    run_of = runs.result("trained_checkpoint-1.10_max_items-8")["run"]
    assert run_of["labels"] == {
        "model.checkpoint": "1.10",
        "max_items": 8,
        "method": "ours",
    }
    assert (run_of["fingerprint"], len(folders())) == ("1.10", 4)


def test_interpolations_may_name_a_cell(run):
    name = "model.name=${hydra:runtime.choices.model}-${hydra:job.num}-${model.salt}-${now:%f}"
    assert run("model=pair", "model.salt=a", "task=itc,itm", name)[0] == 0
    moment = folders()[0].rpartition("-")[2]
    assert folders() == [f"pair-0-a-{moment}", f"pair-1-a-{moment}"]


def test_cfg_shows_each_cell_of_a_sweep(run):
    code, out, _ = run("model=dual,pair", "task=itc,itm", "task.probability=sigmoid", "--cfg", "job")
    shown = [(c["model"]["name"], c["task"].get("probability")) for c in yaml.safe_load_all(out)]
    assert shown == [("dual", None), ("dual", "sigmoid"), ("pair", None), ("pair", "sigmoid")]
    assert (code, Path("output").exists()) == (0, False)


def test_progress_counts_all_cells_and_weighs_the_time_left_by_rows(run, monkeypatch):
    err = run("model=dual,pair", "task=itc,itm")[2]
    assert re.findall(r"\[(\d) of 4(, about \d+ s left)?\]", err)[0] == ("1", "")
    assert re.search(r"\[4 of 4, about \d+ s left\] pair / itm / pairs", err)

    monkeypatch.setattr("vlbench.run.runner.time.monotonic", iter([0, 60, 500]).__next__)
    entries = [PlannedCell(request=None, names=None, rows=rows) for rows in (100, 50, 9000)]
    clock = Clock(entries, total=12)
    clock.advance(100, timed=True)
    clock.advance(50, timed=False)
    monkeypatch.undo()
    assert clock.position() == "[12 of 12, about 1 h 30 min left] "


def results():
    """The output folder, but for what tells how a run went."""
    files = {
        path: data
        for path, data in runs.snapshot("output").items()
        if path.parts[1] not in (".hydra", ".locks")
    }
    for path in [path for path in files if path.suffix == ".json"]:
        files[path] = result = json.loads(files[path])
        del result["eval_time"], result["run"]["resumed"], result["run"]["device"]
    return files


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_grid_killed_at_any_moment_ends_with_the_files_of_an_undisturbed_one(cli, monkeypatch):
    data = ["dataset=custom", "dataset.path=pairs.csv", "max_items=6", "num_samples=1", "cache_dir=cache"]
    command = ["-m", *grids.write_configs(), *data, "model=instant", "model.salt=a,b", "task=itc,itm"]
    assert cli(*command)[0] == 0
    expected = results()
    shutil.rmtree("output")
    moments = grids.run_until(0, command)
    for moment in random.Random(0).sample(range(1, moments), 6):
        for folder in ("output", "cache"):
            shutil.rmtree(folder, ignore_errors=True)
        assert grids.run_until(moment, command) is None
        assert cli(*command)[0] == 0
        assert results() == expected, moment
