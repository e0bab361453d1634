"""Store an output folder and a reply cache of the installed vlbench, for the tests of later versions.

    PYTHONPATH=tests python tests/compat/store_release.py NAME [--after EARLIER]

Run it once at each release, with that release's Python. With `--after`, the release starts from an earlier one's
files, as after an upgrade, and only the cache is stored. A stored folder is never edited.
"""

import argparse
import hashlib
import json
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing
from importlib.resources import files
from pathlib import Path

from doubles import releases

URL = "http://{}:{}".format(*releases.JUDGE_ADDRESS)
ENCODER = "--config-dir my dataset=custom model=encoder"
DIAGRAMS = "task=diagram dataset=diagram_manifest dataset.path=diagrams.csv"
QUIET = "num_samples=0 report=false"
# Add a step for each new task. A release leaves out the tasks that it does not have.
STEPS = [
    {"task": "itc", "command": f"{ENCODER} dataset.path=pairs.csv num_samples=1 report=false"},
    {"task": "itm", "command": f"-m {ENCODER},blind_length task=itm dataset.path=pairs.csv {QUIET}"},
    {"task": "itc", "command": f"-m {ENCODER} model.fingerprint=v2,v3 dataset.path=pairs.csv {QUIET}"},
    {
        "task": "itc",
        "object": "Encoder",
        "options": {"dataset": "pairs.csv", "num_samples": 0, "report": False},
    },
    {"task": "tot", "command": f"{ENCODER} task=tot dataset.path=triples.csv {QUIET}"},
    {"task": "classification", "command": f"{ENCODER} task=classification dataset.path=classes.csv {QUIET}"},
    {"task": "retrieval", "command": f"{ENCODER} task=retrieval dataset.path=captions.csv {QUIET}"},
    {"task": "pixar", "command": f"model=noise task=pixar task.text_model=null max_items=4 {QUIET}"},
    {"task": "diagram", "command": f"model=openai model.base_url={URL} {DIAGRAMS} {QUIET}"},
    {"task": "diagram", "command": f"model=gemini model.base_url={URL} {DIAGRAMS} {QUIET}"},
    {"task": "diagram", "command": f"--config-dir my model=configured_judge {DIAGRAMS} {QUIET}"},
    {
        "task": "diagram",
        "object": "ObjectJudge",
        "options": {"task": "diagram", "dataset": "diagram_manifest", "dataset.path": "diagrams.csv"}
        | {"num_samples": 0, "report": False},
    },
]


def holds_replies(path):
    with closing(sqlite3.connect(path)) as db:
        return any(label.startswith("replies of") for (label,) in db.execute("SELECT label FROM about"))


def make_paths_relative(folder):
    """Results name a table's photos by absolute paths. Cut `folder` off those, and keep the checksums true."""
    prefix = f"{folder}/".encode()
    for path in Path("output").glob("[!.]*/*/*.json"):
        records = path.with_suffix(".records.jsonl")
        before = records.read_bytes()
        after = before.replace(prefix, b"")
        records.write_bytes(after)
        checksums = [hashlib.sha256(content).hexdigest().encode() for content in (before, after)]
        path.write_bytes(path.read_bytes().replace(prefix, b"").replace(*checksums))


def store(name, after):
    target = releases.RELEASES / name
    if target.exists():
        raise SystemExit(f"{target} exists, and what a release stored is never replaced.")
    steps = [step for step in STEPS if (files("vlbench.configs") / f"task/{step['task']}.yaml").is_file()]
    with tempfile.TemporaryDirectory() as folder, chdir(folder), releases.project():
        if after:
            shutil.copytree(releases.RELEASES / after, ".", dirs_exist_ok=True)
        for step in steps:
            releases.run(step)
        make_paths_relative(Path.cwd())
        kept = [path for path in Path("cache").rglob("*.sqlite") if holds_replies(path)]
        if not after:  # Hydra's logs are left out, since they name this machine's folders.
            kept += [
                path for path in Path("output").rglob("*") if path.is_file() and ".hydra" not in path.parts
            ]
        for path in kept:
            for private in (folder, str(Path.home()), str(releases.PROJECT.parents[2])):
                assert private.encode() not in path.read_bytes(), f"{path} names {private}"
        for path in kept:
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target / path)
    (target / "steps.json").write_text(json.dumps(steps, indent=2) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--after")
    store(**vars(parser.parse_args()))
