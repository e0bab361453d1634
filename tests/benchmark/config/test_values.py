"""YAML that would exhaust the memory or the stack, wherever a user can give it."""

import subprocess
import sys

import pytest

from doubles import runs

ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 10)}]\n" for i in range(10)
)
TEXTS = {
    "aliases": (f"{{key}}:\n- {{{', '.join(ALIASES.splitlines())}}}", "expand to too many"),
    "nested": ("{key}: " + "[" * 50_000 + "]" * 50_000, "nest"),
    "indented": ("{key}:\n" + "- " * 900 + "x", "nested deeper"),
    "circular": ("{key}: &a [*a]", "nest"),
    "repeated": ("{key}: [demo]\n{key}: [custom]", "appears twice"),
}
PLACES = {
    "suite": ("mine.yaml", "task: itc\n", "datasets", ["suite=mine.yaml"]),
    "report": ("output/report.yaml", "", "rows", ["report", "output"]),
    "model": ("my/model/mine.yaml", "_target_: a.B\n", "size", ["-cd", "my", "model=mine"]),
    "primary": ("my/mine.yaml", "defaults: [config]\n", "size", ["-cd", "my", "-cn", "mine"]),
    "experiment": ("my/experiment/mine.yaml", "", "size", ["-cd", "my", "+experiment=mine"]),
}
SCRIPT = """
import resource, sys
from vlbench.cli.main import main
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
path, *arguments = sys.argv[1:]
for name in {names}:
    open(path, "w").write(open(name).read())
    assert main(arguments) == 1
"""


@pytest.mark.parametrize("place", PLACES)
def test_endless_yaml_is_refused_under_a_cap_on_memory(cli, write, place):
    path, start, key, arguments = PLACES[place]
    if place == "report":
        assert cli("model=blind_length", "max_items=2", "num_samples=0")[0] == 0
    write(path)
    for name, (text, _) in TEXTS.items():
        write(name, start + text.replace("{key}", key))
    command = [sys.executable, "-c", SCRIPT.format(names=list(TEXTS)), path, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=runs.environment(OMP_NUM_THREADS="1"))
    assert done.returncode == 0, done.stderr[-500:]
    for line, (_, message) in zip(done.stderr.splitlines(), TEXTS.values(), strict=True):
        assert message in line and path.rpartition("/")[2] in line


def test_ordinary_aliases_and_nesting_are_read(shown, write):
    deep = "{a: " * 30 + "1" + "}" * 30
    write("my/model/mine.yaml", f"_target_: a.B\nx: &x {{size: 1}}\ny: {{<<: *x, more: 2}}\ndeep: {deep}")
    assert shown("-cd", "my", "model=mine")[0]["model"]["y"] == {"size": 1, "more": 2}
