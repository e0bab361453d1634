"""The built-in demo: model-labelled captions for the pictures that come with scikit-image.

docs/captions.md credits the pictures.
"""

import csv
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.captions.rows import CaptionDataset, CaptionRow


class Demo(CaptionDataset):
    name = "demo"
    _file = "captions.csv"

    def items(self) -> list[CaptionRow]:
        spec = find_spec("skimage")
        if spec is None or spec.origin is None:
            raise UserError(f"scikit-image is not installed. {self.remedy()}")
        folder = Path(spec.origin).parent / "data"
        table = files(__name__).joinpath(self._file).read_text(encoding="utf-8")
        return [
            CaptionRow(
                id=str(index),
                images=(ImageRef(str(folder / row["image"])),),
                captions=tuple(row[key] for key in ("positive", "positive2", "negative") if key in row),
                category=row["category"],
            )
            for index, row in enumerate(csv.DictReader(table.splitlines()))
        ]

    def remedy(self) -> str:
        return "The demo's photos come with scikit-image: pip install --force-reinstall scikit-image"

    def describe(self) -> dict[str, Any]:
        return {"benchmark": "demo", "labels": "model-labelled"}


class Paraphrases(Demo):
    """Rows with a second true caption, for the text-only task."""

    _file = "paraphrases.csv"
