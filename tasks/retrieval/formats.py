"""The files that retrieval sets come in: COCO's captions, Karpathy's splits, and CLIP_benchmark's shards."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from vlbench.errors import UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.retrieval.dataset import CaptionedImage, checked_captions
from vlbench.tasks.zero_shot.own_files import plain
from vlbench.tasks.zero_shot.webdataset import WebDataset


class ListedImage(NamedTuple):
    """An image as a file lists it. `place` is for messages."""

    place: str
    image: Any
    captions: list[Any]
    split: str = ""


def coco_entries(document: dict[str, Any], path: Path) -> list[ListedImage]:
    """`images` has each one's `id` and `file_name`, and `annotations` each `caption` and its `image_id`."""
    entries: dict[str, ListedImage] = {}
    for place, image in _objects(document, "images", path, "id", "file_name"):
        if (key := str(image["id"])) in entries:
            raise UserError(f"{place}: an earlier image has the id {key} too. Make the ids unique.")
        entries[key] = ListedImage(place, image["file_name"], [])
    for place, annotation in _objects(document, "annotations", path, "image_id", "caption"):
        if (key := str(annotation["image_id"])) not in entries:
            raise UserError(
                f"{place}: the caption's image, with the id {key}, is not listed under 'images'. "
                "List it there, or remove the caption."
            )
        entries[key].captions.extend(checked_captions(annotation["caption"], place))
    return list(entries.values())


def karpathy_entries(document: dict[str, Any], path: Path) -> list[ListedImage]:
    """`images` has each one's `filename`, `split` and `sentences`, and in COCO's file a `filepath`."""
    entries = []
    for place, image in _objects(document, "images", path, "filename", "sentences"):
        captions = [sentence["raw"] for _, sentence in _objects(image, "sentences", place, "raw")]
        name = f"{image['filepath']}/{image['filename']}" if image.get("filepath") else image["filename"]
        entries.append(ListedImage(place, name, captions, str(image.get("split") or "")))
    return entries


def by_image(rows: Iterable[tuple[str, ImageRef, Any]]) -> list[CaptionedImage]:
    """An image that several rows name is one image, with all their captions."""
    captions: dict[ImageRef, list[str]] = {}
    for place, image, cell in rows:
        captions.setdefault(image, []).extend(map(plain, checked_captions(cell, place)))
    return [
        CaptionedImage(str(index), (image,), tuple(texts))
        for index, (image, texts) in enumerate(captions.items())
    ]


def read_shards(shards: WebDataset, upright: bool = False) -> list[CaptionedImage]:
    """A sample's `.txt` has a caption on each line."""
    return [
        CaptionedImage(
            key,
            (ImageRef(path, upright=upright),),
            checked_captions([line for line in text.splitlines() if line.strip()], place),
        )
        for place, key, path, text in shards.samples("retrieval")
    ]


def _objects(parent: dict[str, Any], key: str, place: Path | str, *needed: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(parent.get(key), list):
        raise UserError(f"{place} has no list '{key}'. Check that it is a file of captions.")
    for index, entry in enumerate(parent[key]):
        where = f"{place}, {key}[{index}]"
        for name in needed:
            if not isinstance(entry, dict) or name not in entry:
                raise UserError(f"{where} has no '{name}'. Check that it is a file of captions.")
        yield where, entry
