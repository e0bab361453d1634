"""A user's own images and captions: a COCO or Karpathy file, a table, a webdataset folder, or Parquet."""

from collections.abc import Mapping
from itertools import compress
from pathlib import Path

from vlbench.data.documents import parse_json, read_text
from vlbench.errors import UserError
from vlbench.interfaces.task import Json
from vlbench.tasks.retrieval import formats
from vlbench.tasks.retrieval.dataset import CaptionedImage, RetrievalDataset
from vlbench.tasks.zero_shot.own_files import OwnFiles
from vlbench.tasks.zero_shot.webdataset import WebDataset

_CAPTION_HEADINGS = ("captions", "caption0", "text", "txt", "sentence", "sentences", "comment", "raw")
_FURTHER_CAPTIONS = tuple(f"caption{number}" for number in range(1, 21))


class Custom(RetrievalDataset):
    """docs/retrieval.md describes the formats and the options.

    Example:
        Custom("annotations/captions_val2017.json", image_root="val2017")
    """

    def __init__(
        self,
        path: str | Path | None = None,
        name: str | None = None,
        image_root: str | Path | None = None,
        split: str | None = None,
        upright: bool | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        columns: Mapping[str, str | None] | None = None,
    ) -> None:
        if not path:
            raise UserError(
                "dataset=custom needs your file of images and captions. Add dataset.path=captions.json."
            )
        self._files = OwnFiles(
            "caption",
            _CAPTION_HEADINGS,
            path,
            image_root,
            split,
            upright,
            encoding,
            sheet,
            columns,
            _FURTHER_CAPTIONS,
        )
        self.name = self._files.name if name is None else str(name)

    def items(self) -> list[CaptionedImage]:
        files = self._files
        if files.path.is_dir() and (shards := WebDataset.at(files.path, files.split)):
            return formats.read_shards(shards, bool(files.upright))
        if parquet := files.parquet_files():
            return formats.by_image(files.table(parquet))
        if files.path.is_dir():
            raise UserError(
                f"{files.path} holds no tar or Parquet files. Give the file of captions as dataset.path, and the "
                "folder of images as dataset.image_root."
            )
        if (entries := self._nested_entries()) is None:
            return formats.by_image(files.table([files.path]))
        chosen = compress(entries, files.in_split([entry.split for entry in entries]))
        return formats.by_image(
            (each.place, files.image(each.image, each.place), each.captions) for each in chosen
        )

    def remedy(self) -> str:
        return self._files.remedy()

    def notes(self) -> list[str]:
        return self._files.notes()

    def describe(self) -> Json:
        return {"benchmark": "custom", **self._files.describe()}

    def _nested_entries(self) -> list[formats.ListedImage] | None:
        """Those of a COCO or Karpathy file. None for anything else, which is then read as a table."""
        path = self._files.path
        if path.suffix.lower() != ".json":
            return None
        try:
            document = parse_json(read_text(path, self._files.encoding), path)
        except UserError:
            return None  # It may be JSON Lines. If not, the table's reader says what is wrong.
        images = document.get("images") if isinstance(document, dict) else None
        if isinstance(images, list) and "annotations" in document:
            return formats.coco_entries(document, path)
        if isinstance(images, list) and images and isinstance(images[0], dict) and "sentences" in images[0]:
            return formats.karpathy_entries(document, path)
        return None
