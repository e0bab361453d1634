"""The command that gets a dataset, for messages."""

import os
import re
import shlex
import subprocess
from pathlib import Path


def fetch_command(name: str, data_root: str | Path) -> str:
    """Quoted so that it can be pasted: `fetch_command("A", "data")` gives `vlbench fetch A data_root=data`."""
    root = Path(str(data_root)).expanduser().as_posix()
    # Hydra's grammar takes only these characters without quotes of its own.
    if not re.fullmatch(r"[A-Za-z0-9_./:+@-]+", root):
        root = '"{}"'.format(root.replace('"', '\\"').replace("${", "\\${"))
    words = ["vlbench", "fetch", name, f"data_root={root}"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def fetch_remedy(name: str, data_root: str | Path) -> str:
    return f"To get the data, run `{fetch_command(name, data_root)}` (it takes max_items too)."
