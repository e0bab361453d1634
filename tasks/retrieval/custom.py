"""A user's own images and captions: a table, a webdataset, a file of a known format, or a folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from vlbench.data.source import SourceDataset, TableSource
from vlbench.data.tables import IMAGE_HEADINGS, Columns, Entry
from vlbench.data.tables.cells import is_blank
from vlbench.data.tables.columns import empty_error
from vlbench.data.tables.lists import texts_of
from vlbench.errors import UserError, checked_flag
from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.common import webdataset
from vlbench.tasks.retrieval import formats
from vlbench.tasks.retrieval.dataset import CaptionedImage, RetrievalDataset

_FURTHER_CAPTIONS = tuple(f"caption{number}" for number in range(1, 21))
COLUMNS = Columns(
    {
        "image": IMAGE_HEADINGS,
        "caption": ("captions", "caption0", "text", "txt", "sentence", "sentences", "comment", "raw"),
        **dict.fromkeys(_FURTHER_CAPTIONS, ()),
    },
    optional=_FURTHER_CAPTIONS,
    fallbacks={"caption": ("title", "description")},
    repeatable=("caption",),
)


class Custom(SourceDataset[CaptionedImage], RetrievalDataset):
    """Reads the formats that docs/retrieval.md describes. `TableSource` describes the shared options.

    Example:
        Custom("annotations/captions_val2017.json", image_root="val2017")
    """

    version = 1

    def __init__(
        self,
        path: str | Path | Any = None,
        name: str | None = None,
        image_root: str | Path | None = None,
        split: str | None = None,
        upright: bool | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        columns: Mapping[str, str | Sequence[str] | None] | None = None,
        hub: str | None = None,
        revision: str | None = None,
        data_root: str | Path | None = None,
    ) -> None:
        shared = (name, image_root, encoding, sheet, columns, split, hub, revision, data_root)
        needs = "Add dataset.path=captions.json, a file of images and their captions."
        super().__init__(TableSource(COLUMNS, path, *shared, default_split="test", needs=needs))
        self._upright = None if upright is None else checked_flag("dataset.upright", upright)
        self._not_read: list[str] = []

    def items(self) -> list[CaptionedImage]:
        images = self.read_images()
        self.source.notes += _shared_caption_notes(images)
        return images

    def counts(self) -> dict[str, int]:
        return {"not_images": len(self._not_read)} if self._not_read else {}

    def read_images(self) -> list[CaptionedImage]:
        """Return the images with their captions, without the note of `items` that concerns only the recall."""
        source, upright = self.source, self._upright is not False
        if folder := source.plain_folder():
            source.check_columns("a folder of photos")
            entries, self._not_read = formats.sidecar_entries(folder, source.encoding)
            if self._not_read:
                source.notes.append(
                    f"Files that are neither images nor their captions were left out: {len(self._not_read):,}. "
                    f"The first is {self._not_read[0]}."
                )
            return formats.by_image(map(self._located, entries))
        files = source.files()
        if webdataset.is_webdataset(source, files, "retrieval"):
            return formats.from_samples(webdataset.samples(source, files, "retrieval", bool(self._upright)))
        parts = [formats.listed_images(file, source.encoding) for file in files]
        if not parts or None in parts:
            rows = source.rows()
            return formats.by_image(
                (row.place, source.image(row, upright=upright), _captions(row)) for row in rows
            )
        source.check_columns("in COCO's, Karpathy's or Flickr's format", formats.KEYS)
        entries = [entry for part in parts for entry in part or ()]
        return formats.by_image(
            map(self._located, compress(entries, source.begin_reading([entry.split for entry in entries])))
        )

    def _located(self, entry: formats.ListedImage) -> tuple[str, ImageRef, list[Any]]:
        if not isinstance(entry.image, str) or not entry.image.strip():
            raise UserError(f"{entry.place}: the image is {entry.image!r:.80}. Give the path of its file.")
        image = ImageRef(self.source.locate(entry.image, entry.place), upright=self._upright is not False)
        return entry.place, image, entry.captions


def _captions(row: Entry) -> list[str]:
    """Return the captions in a row. Any of their columns but the first may be blank."""
    first, *others = row.cells_of("caption")
    others += [cell for name in _FURTHER_CAPTIONS for cell in row.cells_of(name)]
    cells = [first, *(cell for cell in others if not is_blank(cell))]
    captions = [text for cell in cells for text in texts_of(cell, "caption", row.place)]
    if not (captions and all(captions)):
        raise empty_error("caption", row.place)
    return captions


def _shared_caption_notes(images: Sequence[CaptionedImage]) -> list[str]:
    owners = defaultdict(set)
    for image in images:
        for caption in image.captions:
            owners[caption].add(image.id)
    shared = {caption: len(ids) for caption, ids in owners.items() if len(ids) > 1}
    if not shared:
        return []
    commonest = max(shared, key=shared.__getitem__)
    return [
        f"Captions that several images share: {len(shared):,} of {len(owners):,}, such as {commonest[:60]!r} "
        f"({shared[commonest]:,} images). Each row's own image alone counts as right, so the recall is lower than "
        "if equal captions were one query. This version has no task.merge_captions to make them one."
    ]
