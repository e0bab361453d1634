import hashlib
import shlex
from pathlib import Path

import pytest
import torch

from vlbench.report.export.appendix import appendix
from vlbench.results.folder import find_results

from doubles import grids, runs

RELEASES = Path(__file__).parents[2] / "compat" / "releases"


def test_it_states_versions_rows_hashes_and_a_command_that_can_be_run_again(cli):
    grids.write_checkpoints("a b/step_1.pt", "a b/step_2.pt")
    command = ["-m", *grids.write_configs(), *runs.PAIRS, "model=trained", "max_items=4"]
    assert cli(*command, "model.checkpoint=glob('a b/step_{step}.pt')", "+model.api_key=hunter22")[0] == 0
    first, second = find_results(Path("output"), [])
    text = appendix([first]).markdown()
    assert f"PyTorch {torch.__version__.partition('+')[0]}" in text and "pairs (4 of its 36 rows)" in text
    hashes = [hashlib.sha256(Path(f"a b/step_{step}.pt").read_bytes()).hexdigest() for step in (1, 2)]
    assert f"a b/step_1.pt: {hashes[0]}" in text and hashes[1] not in text and "hunter22" not in text
    assert hashes[1] in appendix([first, second]).sentences
    _, *arguments, hidden = shlex.split(text.partition("The command was:")[2])
    assert hidden == "+model.api_key=<hidden>"
    assert "2 finished earlier" in cli(*arguments, "+model.api_key=hunter22")[1]


def test_what_differs_between_models_is_said_with_their_names(cli):
    command = [*grids.write_configs(), *runs.PAIRS]
    assert cli(*command, "model=pair", "max_items=4", "seed=3")[0] == cli(*command, "model=dual")[0] == 0
    text = appendix(find_results(Path("output"), [])).sentences
    assert "pairs (36 rows for dual; 4 of its 36 rows for pair)" in text
    assert (
        "Its settings for pair were" in text and "evaluation seed=3" in text and "The commands were" in text
    )


@pytest.mark.parametrize("release", ["f3c7480", "543e2b5"])
def test_it_says_what_an_earlier_release_did_not_record(release):
    text = appendix(find_results(RELEASES / release / "output", [])).sentences
    assert "no command on record" in text and "The task pixar was run on demo" in text
