import pytest

from doubles import grids
from doubles.judge_server import server  # noqa: F401


@pytest.fixture
def run(cli):
    """A sweep with the toys at hand: `code, out, err = run("model=dual,pair")`."""
    arguments = grids.write_configs()

    def sweep(*more, data=("dataset=custom", "dataset.path=pairs.csv")):
        return cli("-m", *arguments, *data, *more)

    return sweep
