import json
import runpy
import shutil
from functools import cache

import pytest
from PIL import Image


@pytest.fixture(scope="session")
def albef_reference(shared):
    """The folder with ALBEF's manifests, vocabulary and expected values."""
    return shared / "reference/checkpoints/albef"


@pytest.fixture(scope="session")
def albef_expected(albef_reference):
    return json.loads((albef_reference / "expected_seed0.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def albef_checkpoint(albef_reference, albef_expected, tmp_path_factory):
    """`albef_checkpoint(layout)` is the reference's seeded file: a gigabyte, built once and deleted after."""
    build = runpy.run_path(str(albef_reference.parent / "make_checkpoint.py"))["build"]
    folder = tmp_path_factory.mktemp("albef")

    @cache
    def checkpoint(layout):
        digest = build(albef_reference / f"manifest_{layout}.json", 0, folder / layout)
        assert digest == albef_expected[layout]["weights_sha256"]
        return next((folder / layout).glob("*.pth"))

    yield checkpoint
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def reference_photos(albef_reference, albef_expected):
    folder = albef_reference.parent / "images"
    return [Image.open(folder / name).convert("RGB") for name in albef_expected["images"]]


@pytest.fixture(scope="session")
def tiny_matcher(tmp_path_factory):
    """`tiny_matcher(name)` is the folder of a tiny seeded blip, vilt or bridgetower."""
    from doubles.tiny_matchers import save_tiny

    return cache(lambda name: save_tiny(name, tmp_path_factory.mktemp(name)))
