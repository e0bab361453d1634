import os
import sys
from pathlib import Path

import pytest
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

from doubles import grids, runs, toys

SECRETS = ["+model.api_key=hunter2", "+model.options={accessToken:swordfish,url:'http://me:tiger@host/v1'}"]
WITNESS = "+hydra.callbacks.witness._target_=doubles.grids.Witness"


def assert_secrets_arrive_and_are_not_written(*shown):
    assert set(toys.calls("key")) == {
        "key hunter2 {'accessToken': 'swordfish', 'url': 'http://me:tiger@host/v1'}"
    }
    written = b"".join([*runs.snapshot("output").values(), *map(str.encode, shown)])
    assert [word for word in (b"hunter2", b"swordfish", b"tiger") if word in written] == []
    assert not [name for name in os.environ if name.startswith("VLBENCH_SECRET")]


@pytest.mark.parametrize("route", [[], ["-m"], [WITNESS], ["-m", WITNESS], ["hydra.output_subdir=mine"]])
def test_a_secret_in_an_override_is_written_nowhere(cli, route):
    grids.write_checkpoints("a.pt")
    code, out, err = cli(
        *grids.write_configs(), *runs.PAIRS, "model=trained", "model.checkpoint=a.pt", *SECRETS, *route
    )
    assert code == 0
    assert "checkpoint: a.pt" in next(Path("output/.hydra").rglob("config.yaml")).read_text()
    assert_secrets_arrive_and_are_not_written(out, err)


def test_a_swept_secret_names_no_folder(run):
    grids.write_checkpoints("a.pt")
    assert run("model=trained", "model.checkpoint=a.pt", "+model.api_key=hunter2,hunter3")[0] == 0
    files = runs.snapshot("output")
    assert len(list(Path("output").glob("*/itc/pairs.json"))) == 2
    assert "hunter" not in repr(files)


def test_one_job_for_each_model_loads_it_once_and_finished_cells_get_no_job(run, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", runs.environment()["PYTHONPATH"])
    grids.write_checkpoints("a.pt", "b.pt")
    sweep = ["task=itc,itm", "model=trained", "model.checkpoint=glob(*.pt)", *SECRETS, "cache_dir=null"]
    sweep += ["hydra/launcher=submitit_local", "job_per=model"]
    code, out, err = run(*sweep)
    assert (
        code,
        "Launching 2 jobs" in err,
        len(toys.calls("load")),
        out.count("/36") + out.count("/72"),
    ) == (0, True, 2, 4)
    assert len({line.split()[-1] for line in toys.calls("image")} - {str(os.getpid())}) == 2
    assert_secrets_arrive_and_are_not_written(out, err)
    code, out, err = run(*sweep)
    assert (code, "Launching" in err, "4 finished earlier" in out) == (0, False, True)


def test_hydras_callbacks_see_every_job(run):
    assert run("model=dual,pair", WITNESS)[0] == 0
    figures = [f"hydra job {runs.result(name)['total_acc']:.3f}" for name in ("dual", "pair")]
    assert toys.calls("hydra") == ["hydra start", *figures]


class Drawing(Sweeper):
    """Draws values of its own, as an optimiser does."""

    def setup(self, *, hydra_context, task_function, config):
        self.launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def sweep(self, arguments):
        fixed = [argument for argument in arguments if "interval" not in argument]
        for number, delay in enumerate([0.0, 0.001]):
            (returned,) = self.launcher.launch([[*fixed, f"model.delay={delay}"]], initial_job_idx=number)
            with Path("calls.log").open("a") as log:
                log.write(f"figure {float(returned.return_value)}\n")


def test_a_sweeper_plugin_chooses_the_cells_and_gets_their_figures(run, monkeypatch):
    assert "choose a hydra/sweeper" in run("model=pair", "model.delay=interval(0,1)")[2]
    name = "hydra_plugins.drawing"
    monkeypatch.setitem(sys.modules, name, sys.modules[__name__])
    monkeypatch.setitem(Plugins.instance().class_name_to_class, f"{name}.Drawing", Drawing)
    Path("my/hydra/sweeper").mkdir(parents=True)
    Path("my/hydra/sweeper/drawing.yaml").write_text(f"_target_: {name}.Drawing")
    code, out, _ = run("model=pair", "model.delay=interval(0,1)", "hydra/sweeper=drawing")
    result = runs.result("pair_delay-0.001")
    assert (code, out.count("36/36"), result["run"]["labels"]["delay"]) == (0, 2, 0.001)
    assert toys.calls("figure") == [f"figure {result['total_acc']}"] * 2


@pytest.mark.parametrize("sweep", [[], ["-m", "task=itc,itm"]])
def test_results_land_in_the_output_dir_though_hydra_changes_the_working_folder(cli, sweep):
    code, _, _ = cli(*grids.write_configs(), *runs.PAIRS, "model=pair", "hydra.job.chdir=true", *sweep)
    assert (code, runs.result("pair")["counts"]["scored"]) == (0, 36)
    assert not list(Path("output/.hydra").rglob("pairs.json"))
