import subprocess
import sys
from pathlib import Path

import pytest

from doubles import runs, toys


@pytest.fixture
def command():
    toys.write_pairs()
    return [*toys.write_configs(), *runs.PAIRS]


def test_a_run_ends_with_its_figures_and_keeps_all_files_below_output_dir(command, cli):
    before = set(Path().iterdir())
    code, out, _ = cli(*command, "model=dual", "output_dir=résultats (1)")
    assert code == 0
    result = runs.result("dual", output="résultats (1)")
    for shown in (f"{result['total_acc']:.1%}", "36/36", "résultats (1)/dual/itc/pairs.json"):
        assert shown in out
    assert set(Path().iterdir()) - before == {Path("résultats (1)"), Path("calls.log")}


def test_a_model_loads_once_whatever_the_order_of_the_sweep(command, cli):
    assert cli("-m", *command, "task=itc,itm", "model=dual,pair")[0] == 0
    assert (len(toys.calls("built")), len(toys.calls("load")), len(toys.calls("image"))) == (2, 2, 24)


def test_a_sweep_skips_mismatches_goes_on_after_failures_and_ends_in_a_table(command, cli):
    code, out, err = cli("-m", *command, "model=nan,onlydetects,exits,dual")
    assert code == 1
    assert err.index("nan.score returned NaN") < err.index("dual / itc / pairs")
    states = {line.split()[0]: line.split()[3] for line in out.splitlines() if " itc " in line}
    accuracy = f"{runs.result('dual')['total_acc']:.1%}"
    assert states == {"nan": "failed", "onlydetects": "skipped", "exits": "failed", "dual": accuracy}
    assert [path.name for path in Path("output").glob("[!.]*")] == ["dual"]
    assert cli("-m", *command, "model=onlydetects,dual")[0] == 0
    assert cli("-m", *command, "model=onlydetects")[0] == 1


def test_a_sweep_ends_with_the_report(command, cli):
    code, out, _ = cli("-m", *command, "model=dual,pair", "report=true")
    assert (code, "output/report/index.html" in out) == (0, True)
    assert "dual" in Path("output/report/index.html").read_text()


@pytest.mark.parametrize(
    ("sweep", "cells"),
    [
        ("model.salt=a,b", ["pair_salt-a/itc/pairs", "pair_salt-b/itc/pairs"]),
        (
            "model.salt=x/last.pt,y/last.pt",
            ["pair_salt-x-last.pt/itc/pairs", "pair_salt-y-last.pt/itc/pairs"],
        ),
        ("seed=range(2)", ["pair_seed-0/itc/pairs", "pair_seed-1/itc/pairs"]),
        ("model.name=a,b", ["a/itc/pairs", "b/itc/pairs"]),
        ("dataset.path=pairs.csv,b/more.csv", ["pair/itc/more", "pair/itc/pairs"]),
        (
            "dataset.path=a/pairs.csv,b/pairs.csv",
            ["pair/itc/pairs_path-a-pairs.csv", "pair/itc/pairs_path-b-pairs.csv"],
        ),
    ],
)
def test_no_two_cells_share_a_path(command, cli, sweep, cells):
    for path in ("a/pairs.csv", "b/pairs.csv", "b/more.csv"):
        toys.write_pairs(path)
    assert cli("-m", *command, "model=pair", sweep)[0] == 0
    assert sorted(map(str, Path("output").glob("*/*/*.json"))) == [f"output/{cell}.json" for cell in cells]


def test_cells_with_one_name_are_refused(command, cli):
    code, _, err = cli("-m", *command, "model=dual,pair", "model.name=same", "overwrite=true")
    assert (code, "Another cell of this sweep" in err) == (1, True)
    assert runs.result("same")["run"]["model"]["class"].endswith("Dual")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model=siglp"], "Unknown model 'siglp'. Did you mean siglip"),
        (["-m", "dataset=glob(Nothing_*)"], "matches no dataset"),
        (["-m", "task=itc,itx"], "Unknown task 'itx'"),
        (["task=itc,itm"], "Add -m"),
        (["max_item=3"], "no config key 'max_item'"),
        (["max_items=0"], "max_items must be a whole number from 1"),
        (["num_samples=many"], "num_samples must be"),
        (["on_missing=ignore"], "error or skip"),
        (["precision=int8"], "fp32 or bf16 or fp16"),
        (["device=cuda:9"], "cuda:9 is not available"),
        (["devices=[]"], "devices is empty"),
        (["devices=[cpu"], "Cannot read the override"),
        (["+model.colour=red"], "unexpected keyword argument 'colour'"),
        (["model=hf_dual"], "model.checkpoint is required"),
        (["model=onlydetects"], "needs a PairScorer or DualEncoder"),
        (["model._target_=nowhere.Model"], "Cannot import nowhere.Model"),
        (["model._target_=vlbench.DualEncoder"], "must define encode_images and encode_texts"),
        (["output_dir=pairs.csv"], "Cannot write to pairs.csv"),
        (["--config-dir", "absent"], "absent does not exist"),
        (["pairs.csv"], "not of the form key=value"),
    ],
)
def test_a_mistake_ends_in_one_message(command, cli, arguments, message):
    code, _, err = cli(*command[:2], "model=dual", *arguments)
    assert code == 1
    assert message in err
    assert len(err.splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("mine", "a: [", "not valid YAML"),
        ("mine", "name: x", "_target_"),
        ("mine", "name: modèle", "not saved as UTF-8; see the line that begins 'name: mod'"),
    ],
)
def test_a_faulty_user_config_is_explained(command, cli, name, content, message):
    Path(f"my/model/{name}.yaml").write_text(content, encoding="cp1252")
    code, _, err = cli(*command, *([] if name == "siglip" else [f"model={name}"]))
    assert (code, message in err) == (1, True)


def test_an_installed_package_offers_its_configs(command, cli, monkeypatch):
    toys.write_configs("site/lab_configs")
    Path("site/lab_configs/__init__.py").touch()
    info = Path("site/lab-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[vlbench.configs]\nlab = lab_configs\n")
    monkeypatch.syspath_prepend(Path("site").absolute())
    assert cli(*runs.PAIRS, "model=dual")[0] == 0
    assert runs.result("dual")["counts"]["scored"] == 36


def test_a_config_file_can_hold_a_whole_sweep(command, cli):
    Path("my/grid.yaml").write_text(
        "defaults: [config, {override model: pair}, _self_]\nmax_items: 4\n"
        "hydra: {mode: MULTIRUN, sweeper: {params: {model.salt: 'a,b'}}}"
    )
    assert cli(*command, "--config-name", "grid")[0] == 0
    assert runs.result("pair_salt-b")["counts"]["scored"] == 4


def test_cfg_shows_the_config_and_runs_nothing(cli):
    code, out, _ = cli("model=clip", "--cfg", "job")
    assert (code, "arch: ViT-B-32-quickgelu" in out, Path("output").exists()) == (0, True, False)


def test_a_grid_runs_through_submitit(command):
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.timeout_min=5"]
    done = runs.run_process("-m", *command, "model=dual,nan", *launcher)
    assert done.returncode == 1
    assert f"{runs.result('dual')['total_acc']:.1%}" in done.stdout
    assert "nan.score returned NaN" in done.stdout


@pytest.mark.parametrize("argument", ["--help", "list"])
def test_help_and_list_do_not_import_torch(argument):
    code = f"import sys; from vlbench.cli.main import main; sys.exit(main([{argument!r}]) or 'torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, "siglip" in done.stdout) == (0, True)
