"""The layout's rules, and the package as users install it."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from doubles import runs

ROOT = Path(__file__).parents[1]
FOLDERS = {
    "benchmark": "vlbench",
    "models": "vlbench/models",
    "tasks": "vlbench/tasks",
    "configs": "vlbench/configs",
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "banned"),
    [
        ("models", "vlbench.tasks"),
        ("tasks", "vlbench.models"),
        ("benchmark", "vlbench.models"),
        ("benchmark", "vlbench.tasks"),
    ],
)
def test_who_imports_whom(folder, banned):
    paths = list((ROOT / folder).rglob("*.py"))
    if banned == "vlbench.tasks":
        paths = [path for path in paths if path.parent != ROOT / "benchmark/cli"]
    assert paths
    assert [(path, name) for path in paths for name in imports(path) if name.startswith(banned)] == []


def test_the_wheel_holds_every_source_file_and_runs_the_demo_elsewhere(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in FOLDERS.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    # The wheel is built from the sdist, so both are tested.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)

    # Without `site`, the editable install's import hook cannot stand in for a file that the wheel lacks.
    libraries = [entry for entry in sys.path if entry.endswith("site-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    subprocess.run(
        [sys.executable, "-S", "-m", "vlbench", "-m", "model=blind_length"], env=environment, check=True
    )
    assert runs.result("blind_length", dataset="demo")["number_of_data"] >= 40
    assert Path("output/report/index.html").is_file()
