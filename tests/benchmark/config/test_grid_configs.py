"""The config that each cell of a command gets from suites, experiments and Hydra."""

from pathlib import Path

import pytest

from doubles import grids, runs, toys

WITNESS = "+hydra.callbacks.witness._target_=doubles.grids.Witness"


@pytest.fixture
def nightly(write):
    write("nightly.yaml", "task: itc\ndatasets: [a.csv, {path: b.csv, encoding: gbk}]")
    return "suite=nightly.yaml"


def data(configs, *keys):
    return [
        (
            Path(config["dataset"].get("path") or config["dataset"]["name"]).name,
            *map(config["dataset"].get, keys),
        )
        for config in configs
    ]


def test_a_file_beside_a_suite_is_one_more_cell(cli, nightly):
    for name, images in {"a": 2, "b": 3, "extra": 4}.items():
        toys.write_pairs(f"{name}.csv", images)
    assert (
        cli(*grids.write_configs(), "model=pair", nightly, "dataset=custom", "dataset.path=extra.csv")[0] == 0
    )
    assert [runs.result("pair", dataset=name)["number_of_data"] for name in ("a", "b", "extra")] == [6, 9, 12]


def test_the_options_of_a_dataset_beside_a_suite_are_its_own(shown, nightly):
    beside = shown("-m", nightly, "dataset=custom", "dataset.path=x.csv,y.csv", "dataset.encoding=cp1251")
    assert data(beside, "encoding") == [
        ("a.csv", None),
        ("b.csv", "gbk"),
        ("x.csv", "cp1251"),
        ("y.csv", "cp1251"),
    ]
    assert data(shown(nightly, "dataset=COCO", "dataset.split=val"), "split") == [
        ("a.csv", None), ("b.csv", None), ("COCO", "val"),
    ]  # fmt: skip
    assert data(shown("suite=Winoground", "dataset=custom", "dataset.path=x.csv")) == [
        ("Winoground",),
        ("x.csv",),
    ]


def test_other_options_apply_to_the_suites_cells(shown, nightly):
    assert data(shown(nightly, "dataset.encoding=cp1251"), "encoding") == [
        ("a.csv", "cp1251"),
        ("b.csv", "cp1251"),
    ]
    both = shown("suite=Winoground", "dataset=COCO", "dataset.data_root=there")
    assert data(both, "data_root") == [("Winoground", "there"), ("COCO", "there")]


def test_one_file_is_not_scored_under_each_of_a_suites_names(cli, nightly):
    code, _, err = cli(nightly, "dataset.path=extra.csv", "--cfg", "job")
    assert (code, "Add dataset=custom" in err) == (1, True)


@pytest.fixture
def experiments(write):
    for name in ("s1", "s2"):
        toys.write_pairs(f"{name}.csv", 2)
        write(f"{name}.yaml", f"task: itc\ndatasets: [{name}.csv]")
        write(f"my/experiment/{name}.yaml", f"# @package _global_\nsuite: {name}.yaml")
    write("my/experiment/none.yaml", "# @package _global_\nseed: 1")
    write("my/experiment/either.yaml", "# @package _global_\nwhich: s1\nsuite: ${which}.yaml")
    return [*grids.write_configs(), "-m", "model=pair"]


@pytest.mark.parametrize("route", [[], [WITNESS]])
def test_each_experiment_runs_its_own_suite(cli, experiments, route):
    assert cli(*experiments, "+experiment=s1,s2", *route)[0] == 0
    assert sorted(path.as_posix() for path in Path("output").glob("*/itc/*.json")) == [
        "output/pair_experiment-s1/itc/s1.json",
        "output/pair_experiment-s2/itc/s2.json",
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["+experiment=s1,none,s2"], ["s1.csv", "demo", "s2.csv"]),
        (["+experiment=s1,none", "task=itc,itm"], ["s1.csv", "s1.csv", "demo", "demo"]),
        (["+experiment=either", "which=s1,s2"], ["s1.csv", "s2.csv"]),
        (["+experiment=s1,none", "suite=s2.yaml"], ["s2.csv", "s2.csv"]),
        (["+experiment=s1", "suite=null"], ["demo"]),
    ],
)
def test_a_cells_config_names_its_suite_unless_one_is_typed(shown, experiments, arguments, expected):
    assert [name for (name,) in data(shown(*experiments, *arguments))] == expected


def test_every_path_in_a_suite_starts_from_its_folder(shown, write):
    for path in ("s/classes.txt", "classes.txt", "only_here.txt", "s/test/x", "s/cat", "s/imagenet/x"):
        write(path)
    write(
        "s/mine.yaml",
        "task: classification\ndatasets:\n"
        "- {path: a, classes: classes.txt, templates: only_here.txt, split: test, image_root: photos}\n"
        "- {path: b, classes: [cat, dog], templates: imagenet, columns: {image: cat}}\n",
    )
    first, second = (config["dataset"] for config in shown("suite=s/mine.yaml"))
    assert [first[key] for key in ("classes", "templates", "image_root", "split")] == [
        *(str(Path("s", name).absolute()) for name in ("classes.txt", "only_here.txt", "photos")),
        "test",
    ]
    assert (second["classes"], second["templates"], second["columns"]) == (
        ["cat", "dog"],
        "imagenet",
        {"image": "cat"},
    )


class Reader:
    def __init__(self, path, masks: Path | None = None, flip: bool = True, scale=1.0, tag: str = ""):
        pass


def test_a_readers_annotations_say_which_options_of_a_suite_are_paths_or_numbers(shown, write, monkeypatch):
    monkeypatch.setattr("doubles.Reader", Reader, raising=False)
    write("my/task/mine.yaml", "defaults: [itc, _self_]\ncustom: doubles.Reader")
    write("s/mine.yaml", "task: mine\ndatasets: [{path: a, masks: gt, flip: false, scale: 1e-2, tag: 1.10}]")
    dataset = shown("-cd", "my", "suite=s/mine.yaml")[0]["dataset"]
    assert [dataset[key] for key in ("masks", "flip", "scale", "tag")] == [
        str(Path("s/gt").absolute()),
        False,
        0.01,
        "1.10",
    ]


@pytest.mark.parametrize(
    "text", ["datasets: [demo]\ndatasets: [COCO]", "datasets: [{path: a.csv, path: b.csv}]"]
)
def test_a_repeated_key_in_a_suite_is_refused(cli, write, text):
    write("mine.yaml", f"task: itc\n{text}")
    code, _, err = cli("suite=mine.yaml", "--cfg", "job")
    assert (code, "appears twice" in err) == (1, True)


def test_a_small_label_stays_a_number_and_a_version_stays_text(shown):
    labels = shown("+labels.lr=0.00005", "+labels.half=.5", "+labels.version=1.10", "+labels.day=2024_01")[0][
        "labels"
    ]
    assert labels == {"lr": 0.00005, "half": 0.5, "version": "1.10", "day": "2024_01"}


@pytest.mark.parametrize("flag", [["-cp", "my"], ["--config-path", "my"], ["--config-path=my"]])
def test_config_path_is_refused_for_config_dir(cli, flag):
    code, _, err = cli(*flag)
    assert (code, "Add your folder with --config-dir" in err) == (1, True)


@pytest.mark.parametrize(
    ("route", "folders"),
    [([], [""]), (["-m", "seed=0,1"], ["0", "1"]), (["-m", "seed=0,1", WITNESS], ["0", "1"])],
)
def test_a_cell_can_write_to_hydras_output_folder(cli, route, folders):
    log = "+model.log=${hydra:runtime.output_dir}/own.log"
    code, _, err = cli(*grids.write_configs(), *runs.PAIRS, "model=pair", log, *route)
    assert code == 0, err
    (command,) = Path("output/.hydra").iterdir()
    assert sorted(command.rglob("own.log")) == [command / folder / "own.log" for folder in folders]


def test_showing_or_planning_creates_no_output_folder(cli, shown):
    sweep = [
        "-m",
        "model=blind_length",
        "seed=0,1",
        "+where=${hydra:runtime.output_dir}",
        "hydra.sweep.dir=logs",
    ]
    assert [config["where"] for config in shown(*sweep)] == [str(Path("logs", n).absolute()) for n in "01"]
    assert cli(*sweep, "dry_run=true")[0] == 0
    assert not Path("logs").exists()
