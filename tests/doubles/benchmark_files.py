"""The built-in caption benchmarks, on small files in their authors' formats."""

import io
import json
from functools import cache
from pathlib import Path

import yaml
from PIL import Image

from vlbench.config import catalog
from vlbench.config.building import build_dataset

CONFIGS = catalog.entries("dataset")


@cache
def config(name):
    """A dataset's keys over those of its base. Hydra would take a tenth of a second for each."""
    own = yaml.safe_load((CONFIGS["demo"].parent / f"{name}.yaml").read_text())
    bases = [base.partition("@")[0] for base in own.pop("defaults", []) if base != "_self_"]
    return {key: value for layer in (*map(config, bases), own) for key, value in layer.items()}


def dataset(name, content=None, root="root", **options):
    built = build_dataset({"dataset": config(name) | {"data_root": str(root)} | options})
    if content is not None:
        write(built.file, json.dumps(content).encode())
    return built


def write(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)


def png(red=0, size=(40, 30)):
    """The bytes of a plain photo. `Scripted` reads its red value, whatever the file is named."""
    file = io.BytesIO()
    Image.new("RGB", size, (red, 90, 160)).save(file, "PNG")
    return file.getvalue()


def embedded(red=0):
    return {"bytes": png(red), "path": f"{red}.png"}


def write_parquet(path, rows):
    import pyarrow
    from pyarrow import parquet

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pyarrow.Table.from_pylist(rows), path)
