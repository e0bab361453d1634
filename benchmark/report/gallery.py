"""The cases that the page shows: each result's samples, and the rows on which models disagree."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vlbench.data.images import open_image
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.task import Json
from vlbench.report.records import content_of, file_name, row_keys
from vlbench.report.results import Result

_JPEG = b"\xff\xd8\xff"
_THUMBNAIL = (320, 240)
_NOT_SHOWN = {"id", "img_path", "result"}
_VERDICTS = {"correct": "1", "incorrect": "0", "unscored": "-"}


class Pictures:
    """Copies pictures into the report, under names of its own, so that the folder stands alone."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._folder.mkdir()
        self._count = 0
        self._thumbnails: dict[str, str] = {}

    def copy(self, source: Path) -> str:
        """The copy's address, or nothing if `source` is no JPEG file."""
        try:
            data = source.read_bytes() if source.is_file() else b""
        except OSError:
            return ""
        if not data.startswith(_JPEG):
            return ""
        target, address = self._next()
        target.write_bytes(data)
        return address

    def thumbnail(self, photo: str) -> str:
        """Its address, or nothing if the photo is no longer where the run found it."""
        if photo not in self._thumbnails:
            try:
                image = open_image(ImageRef(photo, upright=True))
            except ImageError:
                self._thumbnails[photo] = ""
            else:
                image.thumbnail(_THUMBNAIL)
                target, self._thumbnails[photo] = self._next()
                image.save(target, quality=80)
        return self._thumbnails[photo]

    def _next(self) -> tuple[Path, str]:
        self._count += 1
        target = self._folder / f"{self._count}.jpg"
        return target, f"{self._folder.name}/{target.name}"


def samples_of(result: Result, pictures: Pictures, problems: list[str]) -> list[Json]:
    samples = [
        {
            "model": result.model,
            "task": result.task,
            "dataset": result.dataset,
            "result": sample.entry["result"],
            "picture": pictures.copy(sample.picture),
            "file": file_name(str(sample.entry.get("img_path", ""))),
            "fields": [
                [name, _text(name, value)] for name, value in sample.entry.items() if name not in _NOT_SHOWN
            ],
        }
        for sample in result.samples
    ]
    if absent := [
        one.picture for one, shown in zip(result.samples, samples, strict=True) if not shown["picture"]
    ]:
        names = ", ".join(path.name for path in absent[:3]) + " and more" * (len(absent) > 3)
        problems.append(f"{absent[0].parent} has no readable {names}. Those samples are shown as text.")
    return samples


def disagreements(
    records: Mapping[str, Sequence[Json]], results: Sequence[Result], pictures: Pictures, photos: int
) -> Json | None:
    """The rows that one model has right and another wrong, in columns. The first `photos` get a thumbnail."""
    rows: dict[tuple[Any, ...], dict[str, Json]] = {}
    for model, own in records.items():
        for key, record in zip(row_keys(own), own, strict=True):
            rows.setdefault((key, content_of(record)), {})[model] = record
    split = [
        row for row in rows.values() if {one["result"] for one in row.values()} >= {"correct", "incorrect"}
    ]
    if not split:
        return None
    firsts = [next(iter(row.values())) for row in split]
    shown = list(dict.fromkeys(record["img_path"] for record in firsts))[:photos]
    thumbnails = {photo: pictures.thumbnail(photo) for photo in shown}
    common, own_fields = [], []
    for name in _fields(results, firsts[0]):
        # What every model records alike, such as a caption, is the row's and is kept once.
        alike = not name.endswith("score") and all(
            record.get(name) == first.get(name)
            for row, first in zip(split, firsts, strict=True)
            for record in row.values()
        )
        if alike:
            common.append([name, [_text(name, record.get(name)) for record in firsts]])
        else:
            own_fields.append(name)
    return {
        "ids": [record["id"] for record in firsts],
        "files": [file_name(record["img_path"]) for record in firsts],
        "photos": [thumbnails.get(record["img_path"], "") for record in firsts],
        "fields": common,
        "models": [_answers(model, split, own_fields) for model in records],
    }


def _answers(model: str, rows: Sequence[Mapping[str, Json]], fields: Collection[str]) -> Json:
    own = [row.get(model, {"result": "unscored"}) for row in rows]
    return {
        "name": model,
        "right": "".join(_VERDICTS[record["result"]] for record in own),
        "fields": [[name, [_text(name, record.get(name)) for record in own]] for name in fields],
    }


def _fields(results: Sequence[Result], record: Json) -> Iterator[str]:
    """Those that the task puts in a sample, or else all the simple ones."""
    chosen = {name for result in results for sample in result.samples for name in sample.entry}
    for name, value in record.items():
        wanted = (
            name in chosen or name in ("label", "category") if chosen else not isinstance(value, list | dict)
        )
        if wanted and name not in _NOT_SHOWN:
            yield name


def _text(field: str, value: Any) -> str:
    if isinstance(value, str) and field.endswith("_path"):
        return file_name(value)
    if isinstance(value, float):
        return f"{value:.5g}"
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_text(name, entry)}" for name, entry in value.items())
    if isinstance(value, list):
        return ", ".join(_text(field, entry) for entry in value)
    return "" if value is None else str(value)
