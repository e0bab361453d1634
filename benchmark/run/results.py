"""A finished cell's files: the result, its records and its sample images."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vlbench import identity
from vlbench.engine.inputs import reads_images
from vlbench.errors import UserError
from vlbench.files import to_json
from vlbench.interfaces.dataset import Item
from vlbench.interfaces.task import Json, Summary
from vlbench.run.cell import Cell
from vlbench.run.place import FORMAT_VERSION, Place

_SECRET_KEY = re.compile(r"(^|[_-])(api[_-]?key|access[_-]?key|token|secret|password|authorization)$", re.I)
_SECRET_IN_URL = re.compile(
    r"(?<=://)[^/@\s]+(?=@)|(?<=[?&])(?:[\w-]*(?:key|token|signature|sig))=[^&\s]+", re.I
)


def describe_run(cell: Cell) -> Json:
    """The part of `run` that is known before any scoring."""
    model = cell.engine.model
    described = {
        "config": cell.config,
        "model": {
            "class": identity.class_name(identity.wrapper_of(model)),
            "needs_images": reads_images(model),
            **model.describe(),
        },
        "fingerprint": cell.engine.fingerprint,
    }
    run: Json = _without_secrets(json.loads(json.dumps(described, default=str)))
    return run


def write_result(
    cell: Cell, items: Sequence[Item], summary: Summary, counts: Json, run: Json, seconds: float
) -> Json:
    from vlbench.statistics import estimate

    settings = cell.settings
    estimates = estimate(summary.records, summary.figures)
    if estimates["total_acc"].value is None:
        raise UserError(f"Nothing in {cell.dataset.name} could be scored, so there is no result.")
    right, wrong = cell.task.choose_samples(summary.records, settings.num_samples, settings.seed)
    result = {
        "sample_correct_outputs": [{key: record[key] for key in cell.task.sample_keys} for record in right],
        "sample_incorrect_outputs": [{key: record[key] for key in cell.task.sample_keys} for record in wrong],
        "total_acc": estimates["total_acc"].value,
        "number_of_data": sum(record["result"] != "unscored" for record in summary.records),
        "model_name": cell.model_name,
        "task": cell.task.name,
        "eval_time": seconds,
        "format_version": FORMAT_VERSION,
        "metrics": summary.metrics,
        "counts": counts,
        "figures": {
            name: {"estimate": estimates[name].value, "interval": estimates[name].interval, **asdict(figure)}
            for name, figure in summary.figures.items()
        },
        "notes": list(summary.notes),
        "run": run,
    }
    unscored = {record["id"] for record in summary.records if record["result"] == "unscored"}
    scored = [item for item in items if item.id not in unscored]
    run |= {
        "dataset": {"name": cell.dataset.name, **cell.dataset.describe()},
        "score_formula": summary.formula,
        "protocol": summary.protocol,
        "ids_hash": _hash(item.id for item in scored),
        "items_hash": _hash(ascii((item.id, *item.content())) for item in scored),
        "versions": identity.versions(),
    }
    with cell.place.staging() as stage:
        run["records_sha256"] = _write(stage.records, (f"{to_json(record)}\n" for record in summary.records))
        for name, content in summary.files.items():
            stage.extras.mkdir(exist_ok=True)
            _write(stage.extras / name, _json_pieces(content))
        _draw(cell, stage, items, {"cor": right, "incor": wrong})
        text = to_json(result, indent=2)
        _write(stage.result, [text, "\n"])
    written: Json = json.loads(text)
    return written


def _draw(cell: Cell, stage: Place, items: Sequence[Item], samples: dict[str, list[Json]]) -> None:
    wanted = {record["id"] for records in samples.values() for record in records}
    by_id = {item.id: item for item in items if item.id in wanted}
    for prefix, records in samples.items():
        for number, record in enumerate(records, 1):
            picture = cell.task.draw(record, by_id[record["id"]], cell.context).convert("RGB")
            # Chroma subsampling would smear coloured text.
            picture.save(stage.samples / f"{prefix}-{number}.jpg", quality=92, subsampling=0)


def _write(path: Path, pieces: Iterable[str]) -> str:
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for piece in pieces:
            data = piece.encode()
            digest.update(data)
            file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return digest.hexdigest()


def _json_pieces(content: Any) -> Iterator[str]:
    if not isinstance(content, Iterator):
        yield f"{to_json(content, indent=2)}\n"
        return
    yield "["
    for index, entry in enumerate(content):
        yield f"{',' if index else ''}\n{to_json(entry)}"
    yield "\n]\n"


def _hash(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(f"{text}\n".encode("utf-8", "surrogatepass"))
    return digest.hexdigest()


def _without_secrets(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _without_secrets(entry, name) for name, entry in value.items()}
    if isinstance(value, list):
        return [_without_secrets(entry, key) for entry in value]
    if isinstance(value, str):
        return "<hidden>" if _SECRET_KEY.search(key) else _SECRET_IN_URL.sub("<hidden>", value)
    return value if not isinstance(value, float) or abs(value) < float("inf") else str(value)
