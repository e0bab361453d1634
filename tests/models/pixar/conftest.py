import json
import runpy

import pytest


@pytest.fixture(scope="session")
def expected(shared):
    return json.loads((shared / "reference/checkpoints/pixar/expected_seed0.json").read_text())


@pytest.fixture(scope="session")
def built(shared, expected, tmp_path_factory):
    """A small PIXAR with seeded weights in the authors' file layout: `model/` and `clip/`."""
    folder = tmp_path_factory.mktemp("pixar")
    reference = shared / "reference/checkpoints"
    build = runpy.run_path(str(reference / "make_checkpoint.py"))["build"]
    assert build(reference / "pixar/manifest.json", 0, folder) == expected["weights_sha256"]
    return folder
