"""CLIP_benchmark's layout: text files at the top, and a folder of numbered tar files for each split."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from vlbench.data.documents import read_text
from vlbench.data.source import TableSource
from vlbench.data.splits import SHARD_COUNT
from vlbench.data.unpacking import unpack_tar
from vlbench.errors import UserError
from vlbench.interfaces.dataset import ImageRef

CLASS_NAMES = "classnames.txt"
TEMPLATES = "zeroshot_classification_templates.txt"
KIND = "dataset_type.txt"
_ANSWERS = {"classification": "cls", "retrieval": "txt"}


class AnnotatedImage(NamedTuple):
    """An image with its label or its captions. `place` is for messages."""

    place: str
    id: str
    image: ImageRef
    answer: str


def is_webdataset(source: TableSource, files: Sequence[Path], kind: str) -> bool:
    """Return True for tar shards in this layout. Those with their answers in a `.json` are read as a table."""
    if not files or any(file.suffix.lower() != ".tar" for file in files):
        return False
    first = unpack_tar(files[0], source.unpacked, images=source.unpacked is None)[:1]
    has_json = any("json" in sample.texts for sample in first)
    return not has_json or (_ANSWERS[kind] in first[0].texts and not source.chosen)


def top_folder(source: TableSource, shards: Sequence[Path]) -> Path:
    """Return the folder that holds the class names and the templates."""
    folder = shards[0].parent if shards else source.path
    return folder.parent if (folder / SHARD_COUNT).is_file() or folder.parent == source.path else folder


def samples(
    source: TableSource, shards: Sequence[Path], kind: str, upright: bool
) -> Iterator[AnnotatedImage]:
    """Yield the samples of a set of that `kind`. Of a fetched set, `vlbench fetch` unpacks the wanted images."""
    _check_kind(top_folder(source, shards) / KIND, kind)
    source.in_split([])
    extension = _ANSWERS[kind]
    for shard in shards:
        for sample in unpack_tar(shard, source.unpacked, images=source.unpacked is None):
            place = f"{shard}, sample {sample.key!r}"
            if len(sample.images) != 1:
                raise UserError(f"{place} has {len(sample.images)} images. Give each sample one.")
            if extension not in sample.texts:
                raise UserError(f"{place} has no .{extension} member, which task={kind} needs.")
            image = ImageRef(sample.images[0], upright=upright)
            yield AnnotatedImage(place, f"{shard.stem}/{sample.key}", image, sample.texts[extension])


def _check_kind(file: Path, kind: str) -> None:
    found = read_text(file).strip().lower() if file.is_file() else kind
    if found == "multilabel":
        raise UserError(
            f"{file.parent} is a multi-label set, as its {KIND} says. Accuracy needs one label for each image."
        )
    if found != kind:
        remedy = f"Use task={found}." if found in _ANSWERS else "Write classification or retrieval there."
        raise UserError(f"{file} says {found[:40]!r}, and the task is {kind}. {remedy}")
