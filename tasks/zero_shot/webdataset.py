"""CLIP_benchmark's layout: text files at the top, and a folder of numbered tar files for each split."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vlbench.data.documents import read_text
from vlbench.data.unpacking import unpack_tar
from vlbench.errors import UserError

CLASS_NAMES = "classnames.txt"
TEMPLATES = "zeroshot_classification_templates.txt"
KIND = "dataset_type.txt"
_SHARD_COUNT = "nshards.txt"
_ANSWERS = {"classification": "cls", "retrieval": "txt"}


@dataclass(frozen=True)
class WebDataset:
    folder: Path
    split: str = "test"
    fetched: bool = False
    """`vlbench fetch` unpacks the images that are wanted, into the folder. Otherwise all go to the cache."""

    @classmethod
    def at(cls, path: Path, split: str | None) -> "WebDataset | None":
        """The dataset whose folder, or whose split's folder, `path` is. None if it is something else."""
        if _holds_shards(path):
            return cls(path.parent, path.name) if (path / _SHARD_COUNT).is_file() else cls(path, ".")
        if any(path.glob(f"*/{_SHARD_COUNT}")) or _holds_shards(path / (split or "test")):
            return cls(path, split or "test")
        return None

    def samples(self, kind: str) -> Iterator[tuple[str, str, str, str]]:
        """(place for messages, id, image path, label or captions) of each sample of a set of that `kind`."""
        self._check_kind(kind)
        extension = _ANSWERS[kind]
        for shard in self._shards():
            into = self.folder / "unpacked" if self.fetched else None
            for sample in unpack_tar(shard, into, images=not self.fetched):
                place = f"{shard}, sample {sample.key!r}"
                if len(sample.images) != 1:
                    raise UserError(f"{place} has {len(sample.images)} images. Give each sample one.")
                if extension not in sample.texts:
                    raise UserError(f"{place} has no .{extension} member, which task={kind} needs.")
                yield place, f"{shard.stem}/{sample.key}", sample.images[0], sample.texts[extension]

    def _check_kind(self, kind: str) -> None:
        file = self.folder / KIND
        found = read_text(file).strip().lower() if file.is_file() else kind
        if found == "multilabel":
            raise UserError(
                f"{self.folder} is a multi-label set, as its {KIND} says. Accuracy needs one label for each image."
            )
        if found != kind:
            remedy = f"Use task={found}." if found in _ANSWERS else "Write classification or retrieval there."
            raise UserError(f"{file} says {found[:40]!r}, and the task is {kind}. {remedy}")

    def _shards(self) -> list[Path]:
        folder = self.folder / self.split
        present = sorted(folder.glob("*.tar"), key=lambda shard: (len(shard.name), shard.name))
        file = folder / _SHARD_COUNT
        if not file.is_file():
            if not present:
                splits = ", ".join(sorted({shard.parent.name for shard in self.folder.glob("*/*.tar")}))
                raise UserError(
                    f"{folder} has no tar files. Set dataset.split to one that has: {splits or 'none'}."
                )
            return present
        count = read_text(file).strip()
        if not count.isdecimal() or len(count) > 6:
            raise UserError(f"{file} must hold the number of tar files, and has {count[:40]!r}.")
        listed = [folder / f"{number}.tar" for number in range(int(count))]
        if odd := sorted(set(listed) ^ set(present)):
            fault = "is not among them" if odd[0] in present else "does not exist"
            raise UserError(f"{file} counts {count} tar files, and {odd[0]} {fault}. Make the two agree.")
        return listed


def _holds_shards(folder: Path) -> bool:
    """A stray archive beside folders of images does not make a webdataset."""
    if (folder / _SHARD_COUNT).is_file():
        return True
    return any(folder.glob("*.tar")) and not any(entry.is_dir() for entry in folder.iterdir())
