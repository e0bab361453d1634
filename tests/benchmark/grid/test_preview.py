from pathlib import Path

from doubles import runs, toys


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
