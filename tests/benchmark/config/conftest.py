from pathlib import Path

import pytest
import yaml


@pytest.fixture
def write():
    """Write a file below the working folder, and the folders above it."""

    def write_file(path, text=""):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")

    return write_file


@pytest.fixture
def shown(cli):
    """The resolved config of each cell of a command."""

    def configs(*arguments):
        code, out, err = cli(*arguments, "--cfg", "job", "--resolve")
        assert code == 0, err
        return list(yaml.safe_load_all(out))

    return configs
