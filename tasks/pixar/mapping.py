"""mapping.json: where each tampered image came from."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlbench.data.documents import read_json
from vlbench.errors import UserError


@dataclass(frozen=True, slots=True)
class Origin:
    entry: Any = None
    """The authors split by it. Several generators' images may share one."""
    real: str | None = None
    generator: str | None = None
    operation: str | None = None
    split: str | None = None


def read_mapping(path: Path) -> dict[str, Origin]:
    mapping = read_json(path)
    if not isinstance(mapping, dict):
        raise UserError(f"{path} is not a JSON object. It must map each tampered file's name to its record.")
    return {name: _origin(record, f"{path}, {name}") for name, record in mapping.items()}


def authors_tenth(mapping: dict[str, Origin], path: Path) -> dict[str, Origin]:
    """The part that the authors' split script makes the validation set of `pixar_0.05`."""
    kinds = {type(origin.entry) for origin in mapping.values()}
    if kinds not in ({str}, {int}):
        raise UserError(
            f'{path}: dataset.subset needs an "entry" in every record, all text or all whole numbers. '
            "Use the release's own mapping.json."
        )
    entries = sorted({origin.entry for origin in mapping.values()})
    random.Random(42).shuffle(entries)
    chosen = set(entries[: max(1, round(len(entries) * 0.1))])
    return {name: origin for name, origin in mapping.items() if origin.entry in chosen}


def _origin(record: Any, place: str) -> Origin:
    if not isinstance(record, dict) or not isinstance(record.get("type"), str) or not record["type"].strip():
        raise UserError(f'{place}: the record has no "type". Give one such as "qwen_coco_val_color".')
    for field in ("real", "split"):
        if not isinstance(record.get(field), str | None):
            raise UserError(f'{place}: "{field}" is not text. Correct it there.')
    generator, _, operation = record["type"].strip().partition("_coco_val_")
    return Origin(
        record.get("entry"), record.get("real"), generator, operation or "unknown", record.get("split")
    )
