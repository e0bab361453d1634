import json
from pathlib import Path

from doubles import runs, toys
from doubles.judge_server import KEY


def cells(out):
    return [line.split()[:1] + line.split()[2:] for line in out.splitlines() if " itc " in line]


def test_a_dry_run_shows_what_is_left_and_touches_nothing(run):
    toys.write_pairs("b/more.csv", images=5)
    sweep = ["model=pair", "model.fingerprint=v1", "model.salt=a,b", "dataset.path=pairs.csv,b/more.csv"]
    assert (run(*sweep, "dry_run=true")[0], Path("output").exists()) == (0, False)
    assert run(*sweep, "dataset.path=glob(pairs.csv)")[0] == 0
    before, _ = runs.snapshot("output"), Path("calls.log").unlink()
    code, out, _ = run(*sweep, "dry_run=true")
    assert cells(out) == [
        [f"pair_salt-{salt}", *row]
        for salt in "ab"
        for row in (["pairs", "finished", "36", "12"], ["more", "to", "run", "15", "5"])
    ]
    assert "To score: 30 rows, over 5 distinct images." in out
    assert (code, toys.calls("load"), runs.snapshot("output")) == (0, [], before)
    assert cells(run(*sweep, "dry_run=true", "num_samples=2")[1])[0][2:4] == ["to", "redraw"]
    assert "finished" not in run(*sweep, "dry_run=true", "overwrite=true")[1]


def test_a_dry_run_names_what_must_be_downloaded(cli, shared):
    code, out, _ = cli("model=blind_length", "dataset=SugarCrepe_add_att", "dry_run=true")
    assert (code, "To download: SugarCrepe_add_att (not fetched)" in out) == (0, True)
    code, out, _ = cli(
        "model=blind_length", "dataset=SugarCrepe_add_att", "dry_run=true", f"data_root={shared}/data"
    )
    assert (code, "To score: 692 rows" in out, " photos)" in out) == (0, True, True)


def test_a_dry_run_counts_the_calls_that_a_run_then_pays_for(run, server, monkeypatch):
    def dry(*more):
        return run(*judge, "dry_run=true", *more, data=())[1]

    judge = ["model=openai", f"model.base_url={server.url}", "task=diagram"]
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    before = dry("max_items=1")
    assert server.calls == []
    assert run(*judge, "max_items=1", data=())[0] == 0
    assert f"Paid calls: {len(server.calls)}." in before
    assert "Paid calls: 0." in dry("max_items=1", "overwrite=true")
    assert f"Paid calls: {2 * len(server.calls)}." in dry("max_items=3")


def test_a_dry_run_asks_for_no_photos_where_the_task_reads_none(cli):
    rows = [
        {"id": 0, "filename": "1.jpg", "caption": "a cat", "caption2": "one cat", "negative_caption": "a dog"}
    ]
    Path("data/sugarcrepe_pp").mkdir(parents=True)
    Path("data/sugarcrepe_pp/swap_obj.json").write_text(json.dumps(rows))
    dry_run = [*toys.write_configs(), "model=dual", "dataset=SugarCrepePP_swap_obj", "dry_run=true"]
    assert "(1 of 1 photos)" in cli(*dry_run)[1]
    code, out, _ = cli(*dry_run, "task=tot")
    assert (code, "To download: nothing" in out, "1 rows, over 0 distinct images" in out) == (0, True, True)


def test_a_dry_run_shows_a_cell_that_a_run_would_refuse(run):
    assert run("model=pair", "model.fingerprint=v1")[0] == 0
    code, out, _ = run("model=pair", "model.fingerprint=v2", "dry_run=true")
    assert (code, "1 that cannot run" in out, "other weights" in " ".join(out.split())) == (1, True, True)
