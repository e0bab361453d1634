import csv
from pathlib import Path

import pytest

from vlbench.cli.closing import print_statuses
from vlbench.config.suites import find_suite
from vlbench.errors import UserError
from vlbench.plan.grid import cell_configs
from vlbench.results.status import CellNames, CellStatus, Headline

from doubles import runs, toys

SUITE = """\
task: itc
datasets:
  - ../../pairs.csv
  - {name: hard, by_rows: true, datasets: [../../b/two.csv, ../../c/three.csv]}
"""


@pytest.fixture
def suite():
    toys.write_pairs("b/two.csv", images=5)
    toys.write_pairs("c/three.csv", images=7, rows_each=5)
    Path("my/suite").mkdir(parents=True)
    Path("my/suite/ours.yaml").write_text(SUITE)


def rows(out, word):
    return [line.split() for line in out.splitlines() if word in line.split()]


@pytest.mark.parametrize("name", ["ours", "my/suite/ours.yaml", "glob(o*s)", "ours,glob(my/suite/*.yaml)"])
def test_a_suite_runs_its_cells_and_ends_with_its_means(run, suite, name):
    code, out, _ = run("model=pair", f"suite={name}", data=())
    one, two, three = (runs.result("pair", dataset=d)["total_acc"] for d in ("pairs", "two", "three"))
    hard = (15 * two + 35 * three) / 50
    assert code == 0
    assert [line.split() for line in out.splitlines()[-2:]] == [
        ["pair", "itc", "ours/hard", f"{hard:.1%}", "2/2", "50/50"],
        ["pair", "itc", "ours", f"{(one + hard) / 2:.1%}", "3/3", "86/86"],
    ]


def test_a_suite_takes_other_tasks_and_further_datasets_and_marks_its_holes(run, suite):
    Path("b/two.csv").unlink()
    code, out, _ = run("model=pair", "suite=ours", "task=itm", "dataset=demo", "max_items=8", data=())
    assert (code, sorted(path.stem for path in Path("output/pair/itm").glob("*.json"))) == (
        1,
        ["demo", "pairs", "three"],
    )
    assert rows(out, "ours")[0][4:6] == ["2/3", "(incomplete)"]


def test_a_suite_needs_no_m_and_may_stand_in_a_config_file(cli, run, suite):
    Path("my/nightly.yaml").write_text(
        "defaults: [config, _self_]\nsuite: [ours]\nreport: false\nnum_samples: 0"
    )
    assert cli("-cd", "my", "-cn", "nightly", "model=blind_length")[0] == 0
    assert len(list(Path("output").glob("*/*/*.json"))) == 3
    code, _, err = cli("suite=SugarCrep")
    assert (code, "Did you mean SugarCrepe" in err) == (1, True)


def test_the_real_sugarcrepe_by_its_name(cli, shared):
    options = [f"data_root={shared / 'data'}", "num_samples=0", "report=false", "max_items=20"]
    code, out, _ = cli("model=blind_length", "suite=SugarCrepe", *options)
    swap = [
        runs.result("blind_length", dataset=f"SugarCrepe_swap_{kind}")["total_acc"] for kind in ("obj", "att")
    ]
    assert (code, rows(out, "SugarCrepe/swap")[0][3]) == (0, f"{sum(swap) / 2:.1%}")


def test_paper_has_every_family_and_every_cell_of_it_composes():
    configs = cell_configs(["paper"], {})
    names = {config["dataset"]["name"] for config in configs}
    assert names >= {
        "Relation_spatial_vg",
        "SugarCrepe_add_att",
        "Winoground",
        "ImageNet",
        "COCO",
        "Flickr30k",
    }
    assert len(configs) == len(find_suite("paper").cells)


def test_python_names_cells_by_suites_datasets_globs_and_files(run, suite):
    targets = ["ours", "demo", "SugarCrepe_add_*", "SugarCrepe_add_att", Path("x.y/val.csv"), "b/*.csv"]
    configs = cell_configs(targets, {"config_dir": "my", "max_items": 5})
    datasets = [config["dataset"]["name"] or config["dataset"]["path"] for config in configs]
    assert datasets == [
        "pairs", "two", "three", "demo", "SugarCrepe_add_att", "SugarCrepe_add_obj", "x.y/val.csv", "b/two.csv",
    ]  # fmt: skip
    assert {config["max_items"] for config in configs} == {5}
    assert cell_configs(["COCO"], {})[0]["task"]["_target_"].endswith("Retrieval")
    both = cell_configs(["demo"], {"task": ["itc", "itm"], "task.probability": "sigmoid"})
    assert [config["task"].get("probability") for config in both] == [None, "sigmoid"]
    for wrong, options, message in [
        ("SugarCrep", {}, "Did you mean SugarCrepe"),
        ("demo", {"task.x": 1}, "no config key 'task.x'"),
        ("demo", {"max_item": 1}, "Did you mean max_items"),
    ]:
        with pytest.raises(UserError, match=message):
            cell_configs([wrong], options)


def test_the_closing_table_fits_100_columns_and_shows_any_figure(capsys):
    accuracy = Headline("accuracy", 0.61234, (0.6, 0.62), True, True, 123456, 123457, 1, 1234, 123456)
    rank = Headline("mean rank", 12.3456, (11.0, 13.5), False, False, 5000, 5000, 0, None, 5000)
    model, long = (
        "clip_pretrained-seed1-epoch_10.pt_precision-bf16",
        "Object_Location_center_swig_destination",
    )
    print_statuses(
        [
            CellStatus(
                CellNames(model, "classification", long),
                "done",
                "output/a/b/c.json",
                accuracy,
                ("word " * 50,),
            ),
            CellStatus(CellNames(model, "retrieval", "写真" * 8), "reused", "output/a/b/d.json", rank),
            CellStatus(CellNames("other", "itc", long), "failed", "Why. " * 60),
        ]
    )
    out = capsys.readouterr().out
    assert max(len(line) + line.count("写") * 2 for line in out.splitlines()) <= 100
    for shown in (
        model,
        long,
        "61.2%",
        "60.0 to 62.0",
        "12.35 (mean rank, lower is better)",
        "11.00 to 13.50",
        "Why.",
    ):
        assert shown in out


def write_suites_with_a_file_of_one_name(tasks=("itc", "itc")):
    for folder, images, task in zip("ab", (5, 9), tasks, strict=True):
        toys.write_pairs(f"{folder}/val.csv", images=images)
        toys.write_pairs(f"{folder}/only_{folder}.csv", images=images)
        Path(f"{folder}/suite_{folder}.yaml").write_text(
            f"task: {task}\ndatasets: [val.csv, only_{folder}.csv]"
        )


def means_in_the_report(suite):
    with Path("output/report/tables/all.scores.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if suite in row.values() and row["value"]]
    return {(row["task"], float(row["value"])) for row in rows}


def test_a_mean_in_the_report_never_takes_another_suites_file_of_the_same_name(run):
    write_suites_with_a_file_of_one_name()
    for folder in "ab":
        assert run("model=pair", f"suite={folder}/suite_{folder}.yaml", "report=true", data=())[0] == 0
    val, only_a, only_b = (
        runs.result("pair", dataset=name)["total_acc"] for name in ("val", "only_a", "only_b")
    )
    assert val != only_a
    assert means_in_the_report("suite_a") == {("itc", only_a)}
    assert means_in_the_report("suite_b") == {("itc", (val + only_b) / 2)}

    assert run("model=pair", "report=true", data=("dataset=custom", "dataset.path=b/val.csv"))[0] == 0
    assert means_in_the_report("suite_b") == {("itc", (val + only_b) / 2)}


def test_a_mean_in_the_terminal_never_takes_another_suites_file_of_the_same_name(run):
    write_suites_with_a_file_of_one_name(("itc", "itm"))
    code, out, _ = run("model=pair", "suite=a/suite_a.yaml,b/suite_b.yaml", data=())
    assert code == 0
    assert [row[1:3] + row[4:5] for name in ("suite_a", "suite_b") for row in rows(out, name)] == [
        ["itc", "suite_a", "2/2"],
        ["itm", "suite_b", "2/2"],
    ]


def test_the_report_takes_an_edited_suite_as_it_is_now(run):
    for number, name in enumerate("abc"):
        toys.write_pairs(f"{name}/{name}.csv", images=5 + 2 * number)
    for names in ("abc", "bc"):
        Path("ours.yaml").write_text(f"task: itc\ndatasets: [{', '.join(f'{n}/{n}.csv' for n in names)}]")
        assert run("model=pair", "model.fingerprint=v1", "suite=ours.yaml", "report=true", data=())[0] == 0
        mean = sum(runs.result("pair", dataset=name)["total_acc"] for name in names) / len(names)
        assert [value for _, value in means_in_the_report("ours")] == [pytest.approx(mean)]


def test_a_typed_file_never_stands_in_for_the_only_file_of_a_suite(run):
    toys.write_pairs("a/val.csv", images=5)
    Path("one.yaml").write_text("task: itc\ndatasets: [a/val.csv]")
    code, _, err = run("model=pair", "suite=one.yaml", data=["dataset.path=pairs.csv"])
    assert (code, "Add dataset=custom" in err, Path("output/pair").exists()) == (1, True, False)
