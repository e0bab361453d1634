"""A program written against a released vlbench keeps working."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest
import yaml

import vlbench

CONFIGS = yaml.safe_load((Path(__file__).parent / "configs.yaml").read_text())
KEYS = {
    "output_dir": "output", "num_samples": 5, "max_items": None, "on_missing": "error", "device": "auto",
    "devices": "auto", "precision": "fp32", "batch_size": "auto", "seed": 0, "cache_dir": "auto",
    "overwrite": False, "report": True,
}  # fmt: skip
FLAGS = {
    "": "-m --multirun -cd --config-dir -cn --config-name -c --cfg --resolve -i --info --version",
    "list": "-cd --config-dir",
    "fetch": "-cd --config-dir",
    "check": "-cd --config-dir",
    "judge": "--generated --reference --context --caption --model --mode --prompts --json -cd --config-dir",
    "report": "OUTPUT_DIR",
    "cache": "show clear --cache-dir",
}


def broken(line):
    """What no longer holds of a line such as `module.Class:method(required, optional=)`."""
    name, member, listed = re.fullmatch(r"([\w.]+)(?::(\w+))?(?:\((.*)\))?", line).groups()
    try:
        thing = pkgutil.resolve_name(name)
        if member and member not in getattr(thing, "__dataclass_fields__", ()):
            thing = getattr(thing, member)
    except (ImportError, AttributeError) as error:
        return str(error)
    if listed is None:
        return None
    now = [p for p in inspect.signature(thing).parameters.values() if p.name not in ("self", "cls")]
    released = listed.split(", ") if listed else []
    for place, entry in enumerate(released):
        found = next((p for p in now if p.name == entry.strip("*=")), None)
        if found is None:
            return f"{entry} is gone"
        if entry.endswith("=") and found.default is found.empty:
            return f"{entry} has lost its default"
        if found.kind is found.POSITIONAL_OR_KEYWORD and now.index(found) != place:
            return f"{entry} has moved"
    names = {entry.strip("*=") for entry in released}
    added = [p for p in now if p.name not in names and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return next((f"{p.name} is new and required" for p in added if p.default is p.empty), None)


def test_every_released_name_takes_its_released_parameters():
    lines = (Path(__file__).parent / "interface.txt").read_text().splitlines()
    assert len(lines) > 300
    assert {line: problem for line in lines if (problem := broken(line))} == {}


@pytest.mark.parametrize(
    "line",
    ["vlbench.absent", "vlbench.Edit(objects=)", "vlbench.Edit(mask=, colour=)", "vlbench.load_model(name=)"],
)
def test_a_break_is_noticed(line):
    assert broken(line)


@pytest.mark.parametrize("command", FLAGS)
def test_every_released_command_has_its_flags(cli, command):
    code, out, _ = cli(*command.split(), "--help")
    assert code == 0
    assert set(FLAGS[command].split()) <= set(re.findall(r"[\w-]+", out))


def test_the_released_keys_have_their_defaults(cli):
    config = yaml.safe_load(cli("--cfg", "job", "--resolve")[1])
    assert {key: config[key] for key in KEYS} == KEYS
    assert (config["data_root"], config["model"]["name"], config["dataset"]["name"]) == (
        "data",
        "siglip",
        "demo",
    )


@pytest.mark.parametrize("entry", CONFIGS, ids=lambda entry: entry["names"][0])
def test_every_released_config_takes_its_keys(cli, entry):
    group = entry["group"]
    for name in entry["names"]:
        # Keys that a config shares with many others are tried on one of them.
        keys = entry["keys"] if name == entry["names"][0] else []
        if keys:
            code, _, err = cli(f"{group}={name}", *(f"{group}.{key}=x" for key in keys), "--cfg", "job")
            assert code == 0, err
        assert (Path(vlbench.__file__).parents[1] / "configs" / group / f"{name}.yaml").is_file()
