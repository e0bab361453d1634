"""What both tasks get from the runner: several ranks, and heat maps."""

from pathlib import Path

import pytest
from PIL import Image

from doubles import runs, toys
from doubles.zero_shot import write

TASKS = ("classification", "retrieval")


def test_two_ranks_give_the_records_of_one(cli):
    configs = toys.write_configs()
    write("my/model/two_stage.yaml", "_target_: doubles.zero_shot.TwoStage\nname: two_stage\n")
    command = [
        "-m",
        *configs,
        "model=dual,two_stage",
        "num_samples=0",
        "report=false",
        f"task={','.join(TASKS)}",
    ]
    assert cli(*command, "output_dir=one")[0] == 0
    Path("calls.log").unlink()
    code, _, err = cli(*command, "devices=[cpu,cpu]")
    assert code == 0, err
    assert len({line.split()[-1] for line in toys.calls("image")}) == 2
    for model in ("dual", "two_stage"):
        for task in TASKS:
            assert runs.records(model, task, "demo") == runs.records(model, task, "demo", "one")


@pytest.mark.parametrize(("task", "count"), [("classification", 1), ("retrieval", 2)])
def test_explain_adds_a_map_beside_the_photo(cli, task, count):
    command = [*toys.write_configs(), "model=dual", f"task={task}", f"num_samples={count}", "report=false"]
    widths = []
    for explain in ("false", "true"):
        code, _, err = cli(*command, "max_items=6", f"explain={explain}")
        assert code == 0, err
        widths.append(Image.open(f"output/dual/{task}/sample/demo/incor-{count}.jpg").width)
    assert widths[1] > widths[0]
