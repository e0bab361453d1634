"""Caption rows that carry their own scores, and a model that reads them off."""

import json
from pathlib import Path

from PIL import Image

import vlbench
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Tokens
from vlbench.tasks.captions.rows import CaptionDataset, CaptionRow


class Scripted(vlbench.PairScorer):
    """A caption ends in its score, or in one score per image, as in `a cat 0.9/0.2`."""

    def __init__(self, kind="probability"):
        self.score_kind = kind

    def score(self, images, texts):
        def read(image, text):
            scores = text.split()[-1].split("/")
            return float(scores[image.getpixel((0, 0))[0] % len(scores)])

        return [[read(image, text) for text in each] for image, each in zip(images, texts, strict=True)]

    def tokenize_texts(self, texts):
        return [Tokens(tuple(text.encode()), truncated=text.startswith("long")) for text in texts]


class Rows(CaptionDataset):
    name = "rows"

    def __init__(self, rows, headline=None):
        self.rows, self.headline = rows, headline

    def items(self):
        return self.rows

    def headline_categories(self, rows):
        return None if self.headline is None else [name for name in self.headline if name in rows]


def photo(number, folder="photos"):
    """A plain photo whose red value is its number."""
    path = Path(folder, f"{number}.png").absolute()
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (40, 30), (number, 90, 160)).save(path)
    return ImageRef(str(path))


def rows_of(*captions, categories=None, images_each=1, folder="photos"):
    """A row per tuple of captions, each with photos of its own."""
    return [
        CaptionRow(
            str(index),
            tuple(photo(index * images_each + place, folder) for place in range(images_each)),
            tuple(map(str, texts)),
            categories[index] if categories else None,
        )
        for index, texts in enumerate(captions)
    ]


def run(model, task, dataset, **options):
    """The result and the records of a run in the working folder."""
    options = {"num_samples": 0, "overwrite": True, **options}
    result = vlbench.evaluate(model, task, Rows(dataset) if isinstance(dataset, list) else dataset, **options)
    (path,) = Path("output", result["model_name"], task).glob("*.records.jsonl")
    return result, [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
