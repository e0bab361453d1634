"""A user's own configs and keys beside the built-in ones."""

from pathlib import Path

import pytest

from doubles import grids, runs, toys

WITNESS = "+hydra.callbacks.witness._target_=doubles.grids.Witness"
OWN_DATA = "_target_: ${task.custom}\npath: pairs.csv\nname: COCO\n"


@pytest.mark.parametrize("route", [[], ["-m", WITNESS]])
def test_a_users_config_wins_over_a_built_in_one_with_a_note(cli, write, route):
    write("my/dataset/COCO.yaml", OWN_DATA)
    code, _, err = cli(*grids.write_configs(), "model=pair", "dataset=COCO", *route)
    assert code == 0, err
    assert runs.result("pair", dataset="COCO")["number_of_data"] == 36
    assert "COCO.yaml is used in place of the built-in dataset COCO" in " ".join(err.split())


def test_list_shows_the_users_config(cli, write):
    toys.write_pairs()
    write("my/dataset/COCO.yaml", f"# Our own\n{OWN_DATA}")
    assert cli("list", "COCO", "-cd", "my")[1].split("COCO")[1].split()[:3] == ["ready", "Our", "own"]


def test_a_users_config_may_extend_its_namesake_and_changes_no_other_built_in_one(shown, cli, write):
    before = shown("model=clip_b16", "dataset=Attribute_color_vg")
    write("my/model/clip.yaml", "defaults: [clip, _self_]\nadapter: ours\n")
    write("my/model/child.yaml", "defaults: [clip, _self_]\nname: child\n")
    write("my/dataset/base/vl_checklist.yaml", "_target_: our.Data\n")
    write("my/dataset/ours.yaml", "defaults: [base/vl_checklist@_here_]\n")
    write("my/config.yaml", "learning_rate: 0.1\n")  # A trainer's own file is not the one to start from.
    assert shown("-cd", "my", "model=clip_b16", "dataset=Attribute_color_vg") == before
    assert "adapter: ours" not in cli("-cd", "my", "model=clip_b16", "--cfg", "all")[1]
    for config in shown("-cd", "my", "-m", "model=clip,child", "dataset=ours"):
        assert (config["model"]["adapter"], config["model"]["pretrained"]) == ("ours", "openai")
        assert config["dataset"] == {"_target_": "our.Data"}


def test_a_users_suite_wins_and_may_include_its_namesake(shown, cli, write):
    before = shown("suite=ARO")
    write("my/suite/ARO.yaml", "task: itc\ndatasets: [demo]\nsuites: [ARO]\n")
    names = [config["dataset"]["name"] for config in shown("-cd", "my", "suite=ARO")]
    assert names == ["demo", *(config["dataset"]["name"] for config in before)]
    assert "in place of the built-in suite ARO" in " ".join(
        cli("-cd", "my", "suite=ARO", "-c", "job")[2].split()
    )


def test_two_of_the_users_configs_with_one_name_are_refused(cli, write):
    for folder in "ab":
        write(f"{folder}/model/mine.yaml", "_target_: a.B")
    code, _, err = cli("-cd", "a", "-cd", "b", "model=mine")
    assert (code, "has the same name as" in err) == (1, True)


def test_plus_sets_a_key_that_is_built_in(shown, cli):
    added = ["model=clip", "dataset=COCO", "+workers=4", "+dataset.split=val", "+model.shortcuts=false"]
    (config,) = shown(*added)
    assert (config["workers"], config["dataset"]["split"], config["model"]["shortcuts"]) == (4, "val", False)
    assert "\nworkers: 4\n" in cli(*added, "--cfg", "all")[1]


@pytest.mark.parametrize("route", [[], [WITNESS], ["-m", WITNESS], ["hydra.run.dir=logs"]])
def test_plus_sets_a_built_in_key_on_every_route(cli, route):
    code, _, err = cli(
        *grids.write_configs(), *runs.PAIRS, "model=pair", "+workers=0", "+model.salt=s", *route
    )
    assert code == 0, err
    config = runs.result("pair")["run"]["config"]
    assert (config["workers"], config["model"]["salt"]) == (0, "s")


def test_a_users_copy_of_an_earlier_config_file_runs(cli, write):
    write(
        "my/old.yaml",
        "defaults: [_self_, {model: pair}, {task: itc}, {dataset: custom}]\ndata_root: data\noutput_dir: output\n"
        "num_samples: 0\nmax_items: null\non_missing: error\ndevice: auto\ndevices: auto\nprecision: fp32\n"
        "batch_size: auto\nseed: 0\ncache_dir: auto\noverwrite: false\nreport: true\n"
        "hydra: {output_subdir: null}",
    )
    assert cli(*grids.write_configs(), "-cn", "old", "dataset.path=pairs.csv")[0] == 0
    assert Path("output/pair/itc/pairs.json").exists()
