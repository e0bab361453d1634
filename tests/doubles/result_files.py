"""Result files written by hand, ours and VL-CheckList's, and the report's tables read back."""

import csv
import hashlib
import json
from pathlib import Path

from PIL import Image

from vlbench.analysis.builtin import defaults_of


def rows(answers, captions=("a cat on a mat", "a cat under a mat"), root="data", each=1, start=0):
    """A record for each 1 or 0 of `answers`, with `each` rows to a photo."""
    return [
        {
            "id": str(index),
            "img_path": f"{root}/{index // each}.jpg",
            "pos_score": int(right),
            "pos_txt": captions[0],
            "neg_score": 0.5,
            "neg_txt": captions[1],
            "result": "correct" if int(right) else "incorrect",
        }
        for index, right in enumerate(answers, start)
    ]


def write(model, dataset, records, *, task="itc", blind=False, samples=0, run=(), **more):
    path = Path("output", model, task, f"{dataset}.json")
    (path.parent / "sample" / dataset).mkdir(parents=True, exist_ok=True)
    lines = "".join(f"{json.dumps(record)}\n" for record in records).encode()
    path.with_name(f"{dataset}.records.jsonl").write_bytes(lines)
    accuracy = sum(record["result"] == "correct" for record in records) / len(records)
    result = {
        "total_acc": accuracy,
        "number_of_data": len(records),
        "model_name": model,
        "task": task,
        "format_version": 1,
        "figures": {"total_acc": {"estimate": accuracy, "interval": [0, 1], "chance": 0.5}},
        "run": {
            "model": {"needs_images": not blind},
            "protocol": {},
            "items_hash": repr([(record["id"], record["pos_txt"]) for record in records]),
            "records_sha256": hashlib.sha256(lines).hexdigest(),
            **dict(run),
        },
        **more,
    }
    for prefix, verdict in {"cor": "correct", "incor": "incorrect"}.items():
        chosen = [record for record in records if record["result"] == verdict][:samples]
        result[f"sample_{verdict}_outputs"] = chosen
        for number in range(1, len(chosen) + 1):
            Image.new("RGB", (60, 40), "teal").save(path.parent / f"sample/{dataset}/{prefix}-{number}.jpg")
    path.write_text(json.dumps(result))
    return path


def write_upstream(model, dataset, accuracy, count=1000):
    path = Path("output", model, "itc", f"{dataset}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    result = {
        "sample_correct_outputs": [],
        "sample_incorrect_outputs": [],
        "total_acc": accuracy,
        "number_of_data": count,
        "model_name": model.upper(),
        "task": "itc",
        "eval_time": 1.5,
    }
    path.write_text(json.dumps(result))
    return path


def table(name="all.scores", **wanted):
    """The rows of one of the report's CSV files that have the wanted values."""
    with Path(f"output/report/tables/{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def score(model, **wanted):
    (row,) = table(model=model, **wanted)
    return row


def page():
    return Path("output/report/index.html").read_text(encoding="utf-8")


def preset(name, **options):
    """The part of a result's `run` that says it is of this built-in model."""
    return {"config": {"model": defaults_of("model", name) | options}}
