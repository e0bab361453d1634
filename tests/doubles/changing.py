"""Instant models and a task whose options and weights can be changed."""

import csv
import importlib
import os
import sys
import time
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

import vlbench
from vlbench.engine.matching import match
from vlbench.interfaces.judge import Answer
from vlbench.interfaces.task import Figure, Summary, Task

HIDDEN = {"shift": 0.0, "size": (5, 4)}
"""Weights and settings that no attribute shows."""


def slowly_to_hidden_size(image):
    time.sleep(0.008)
    return image.resize(HIDDEN["size"])


def score_of(image, text, weight):
    return zlib.crc32(image.tobytes() + f"{text} {weight}".encode()) / 2**32


class Trained(vlbench.PairScorer):
    """Its weights are a number in a file. $STOP_AT interrupts it at that image."""

    uses_device = False
    default_batch_size = 1

    def __init__(self, checkpoint="weights.txt", option=0, vouches=True):
        self.checkpoint, self.option, self.vouches = checkpoint, option, vouches
        self.seen = 0

    @property
    def fingerprint(self):
        return Path(self.checkpoint).read_text() if self.vouches else None

    def load(self):
        self.weights = np.array([float(Path(self.checkpoint).read_text())])

    def score(self, images, texts):
        self.seen += len(images)
        if str(self.seen) == os.environ.get("STOP_AT"):
            raise KeyboardInterrupt
        weight = (float(self.weights[0]) + HIDDEN["shift"], self.option)
        return [
            [score_of(image, text, weight) for text in row] for image, row in zip(images, texts, strict=True)
        ]


class ByRuntime(Trained):
    def __init__(self, runtime):
        super().__init__(option=runtime)


class Threshold(vlbench.Detector):
    """Its threshold is in the environment, where no identity can see it."""

    uses_device, default_batch_size = False, 1

    def __init__(self):
        self.seen = 0

    def classify(self, images):
        self.seen += 1
        if str(self.seen) == os.environ.get("STOP_AT"):
            raise KeyboardInterrupt
        limit = int(os.environ["THRESHOLD"])
        return ["tampered" if zlib.crc32(image.tobytes()) % 100 < limit else "real" for image in images]


class Paid(vlbench.Judge):
    uses_device, fingerprint = False, "v1"

    def __init__(self, value=0.7):
        self.value = value

    def answer(self, question):
        with Path("bought.log").open("a") as file:
            file.write("reply\n")
        return Answer(self.value)


class Tokened(Paid):
    def __init__(self, answer_token, api_key):
        super().__init__({"Yes": 0.9, "No": 0.1}[answer_token])


class Rank(Task):
    """Its headline is the true caption's mean rank, which is `offset` plus 1 or 2."""

    name, data_kind, needs = "rank", "captions", (vlbench.PairScorer,)
    sample_keys = ("img_path", "rank", "result")

    def __init__(self, offset=0):
        self.options = {"offset": offset}

    def score(self, items, context):
        for index, scores in match(context.engine, [(row.images[0], row.captions) for row in items]):
            yield index, {"rank": self.options["offset"] + 1 + (scores.values[0] <= scores.values[1])}

    def summarise(self, items, outcomes, context):
        records = [
            {"id": row.id, "img_path": row.images[0].path, **outcome}
            | {"result": "correct" if outcome["rank"] == self.options["offset"] + 1 else "incorrect"}
            for row, outcome in zip(items, outcomes, strict=True)
        ]
        return Summary(
            records, {"total_acc": Figure("mean rank", "rank", higher_is_better=False)}, {}, "a rank"
        )

    def draw(self, record, item, context):
        return Image.new("RGB", (8, 8))


def write_config(folder="my"):
    Path("weights.txt").write_text("1")
    Path(folder, "model").mkdir(parents=True, exist_ok=True)
    Path(folder, "model/trained.yaml").write_text(
        f"_target_: {__name__}.Trained\nname: trained\noption: 0\nvouches: true\n"
    )
    Path(folder, "model/paid.yaml").write_text(f"_target_: {__name__}.Paid\nname: paid\nvalue: 0.7\n")
    return folder


LAB = """\
import lab_helper
from doubles.changing import Rank
from vlbench.engine.matching import match
from vlbench.interfaces.task import Figure, Summary
from vlbench.tasks.captions.custom import Custom


class Rows(Custom):
    {version}

    def __init__(self, path=None, name=None, bonus: float = 0):
        super().__init__(path, name)
        self.bonus = bonus


class Margin(Rank):
    name = "margin"
    {version}

    def score(self, items, context):
        for index, scores in match(context.engine, [(row.images[0], row.captions) for row in items]):
            wins = lab_helper.wins(*scores.values, context.dataset.bonus)
            yield index, {{"result": "correct" if wins else "incorrect"}}

    def summarise(self, items, outcomes, context):
        records = [{{"id": row.id, "img_path": row.images[0].path, **one}} for row, one in zip(items, outcomes)]
        return Summary(records, {{"total_acc": Figure()}}, {{}}, "a margin")
"""


def write_lab(margin, version=None):
    """Write a user's task, whose rule lies in a helper module, and their dataset, whose option the task reads."""
    Path("lab.py").write_text(LAB.format(version=f"version = {version}" if version else ""))
    Path("lab_helper.py").write_text(
        f"def wins(true, false, bonus):\n    return true - false > {margin} - bonus\n"
    )
    Path("my/task").mkdir(parents=True, exist_ok=True)
    Path("my/task/margin.yaml").write_text("_target_: lab.Margin\ncustom: lab.Rows\n")


def forget_lab():
    for name in ("lab", "lab_helper"):
        sys.modules.pop(name, None)
    importlib.invalidate_caches()


def accuracy(table, weight, margin, option=0):
    """What `Trained` must score under the lab's task, worked out without vlbench."""
    with Path(table).open() as file:
        rows = list(csv.DictReader(file))

    def score(row, column):
        return score_of(
            Image.open(Path(table).parent / row["image"]).convert("RGB"), row[column], (weight, option)
        )

    return sum(score(row, "positive") - score(row, "negative") > margin for row in rows) / len(rows)
