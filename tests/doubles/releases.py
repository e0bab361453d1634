"""What a user did with a release, in the folder tests/compat/project, and a way to do it again.

Each release runs this module too, so it uses only the entry points that the first release had.
"""

import json
import os
import shutil
import socket
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import vlbench
from vlbench.cli.main import main

from doubles import judge_server

PROJECT = Path(__file__).parents[1] / "compat/project"
RELEASES = Path(__file__).parents[1] / "compat/releases"
# A served judge's replies are kept under its address, so that must be the same in every run.
JUDGE_ADDRESS = ("127.0.0.1", 8000)


@contextmanager
def project():
    """Copy the project into the working folder, and yield a function that counts the replies bought so far."""
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    log, connect = Path("bought.log"), socket.socket.connect
    log.touch()
    variables = dict.fromkeys(judge_server.KEY_VARIABLES.values(), judge_server.KEY)
    with (
        judge_server.serving() as server,
        mock.patch.dict(os.environ, variables, VLBENCH_CACHE="cache"),
        mock.patch.object(sys, "path", [str(Path.cwd()), *sys.path]),
        mock.patch.object(
            socket.socket,
            "connect",
            lambda self, address: connect(
                self, server.server_address if address == JUDGE_ADDRESS else address
            ),
        ),
    ):
        try:
            yield lambda: len(server.calls) + len(log.read_text().splitlines())
        finally:
            sys.modules.pop("lab_models", None)


def run(step):
    """Run a command line, or pass an object of the project's to `evaluate`."""
    if "command" in step:
        assert main(step["command"].split()) == 0, step
    else:
        import lab_models

        vlbench.evaluate(getattr(lab_models, step["object"])(), **step["options"])


def steps_of(release):
    return json.loads((RELEASES / release / "steps.json").read_bytes())


def results_in(folder):
    """Each result of an output folder, read without vlbench, by its model, task and dataset."""
    paths = sorted(Path(folder).glob("[!.]*/*/*.json"))
    return {(*path.parts[-3:-1], path.stem): json.loads(path.read_bytes()) for path in paths}


def records_in(folder, model, task, dataset):
    lines = Path(folder, model, task, f"{dataset}.records.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]
