"""Finding the parts of a table or a webdataset, the split of each part, and the split that is to be read."""

import glob
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vlbench.data.documents import read_text
from vlbench.data.folders import is_folder, is_image, list_folder
from vlbench.data.tables.columns import listed
from vlbench.errors import UserError

SPLITS = ("train", "training", "test", "testing", "val", "valid", "validation", "dev")
SHARD_COUNT = "nshards.txt"
UNPACKED = "unpacked"
"""The folder of a fetched dataset into which its images are unpacked."""

# The hub's own naming, as in test_hard-00001-of-00003.parquet.
_PART = re.compile(r"(?P<prefix>.*?(?P<split>[\w.]+))-(?P<number>\d{1,6})-of-(?P<total>\d{1,6})\b")


class SplitChoice(NamedTuple):
    """Which files or rows are read. `split` is None where all of them are."""

    is_read: list[bool]
    split: str | None
    notes: list[str]


def choose_split(splits: Sequence[str], asked: str | None, default: str | None, place: str) -> SplitChoice:
    """Choose the split that was asked for, or else the only one, or else the default, or else all of them.

    `splits` holds the split of each file or row, or "" where it has none.
    """
    # `Test` and `test.` are spellings of one split.
    key_of = {split: _split_key(split) for split in sorted(set(splits))}
    found = {key: split for split, key in key_of.items()}
    shown = [split or "(none)" for split in found.values()]
    if not any(found):
        return SplitChoice([True] * len(splits), None, [])
    wanted = asked or (next(iter(found)) if len(found) == 1 else default)
    if wanted is None:
        note = f"All splits are scored together: {listed(shown)}. dataset.split chooses one of them."
        return SplitChoice([True] * len(splits), None, [note])
    if (key := _split_key(wanted)) not in found:
        raise UserError(
            f"{place} has no split {wanted!r}. Set dataset.split to one of: {', '.join(shown[:10])}."
        )
    chosen, notes = found[key], []
    if others := [split for split in shown if split != chosen]:
        notes.append(f"Only the split {chosen!r} is read. dataset.split chooses another: {listed(others)}.")
    elif not asked and key.startswith("train"):
        notes.append(f"The data has only the split {chosen!r}, so that is scored.")
    return SplitChoice([key_of[split] == key for split in splits], chosen, notes)


def _split_key(split: str) -> str:
    return unicodedata.normalize("NFKC", split).casefold().rstrip(".")


def packed_files(folder: Path, wanted: str) -> list[Path]:
    """Return the tar shards or else the Parquet files of a folder, of all splits. It may have neither."""
    if _holds_shards(folder):
        inner = sharded = [folder]
    else:
        inner = [Path(entry) for entry in list_folder(folder) if is_folder(entry) and entry.name != UNPACKED]
        sharded = [each for each in inner if _holds_shards(each)]
    if sharded and (
        sharded == inner or any(each.name == wanted or (each / SHARD_COUNT).is_file() for each in sharded)
    ):
        found = [shard for each in sharded for shard in each.glob("*.tar")]
    else:
        found = [file for depth in ("", "*/", "*/*/") for file in folder.glob(f"{depth}*.parquet")]
    return sorted((file for file in found if not file.name.startswith(".")), key=_part_order)


def matching_files(top: Path, pattern: str) -> list[Path]:
    """Return the files below `top` that match a pattern. There must be some."""
    names = glob.glob(pattern, root_dir=top, recursive=True)  # noqa: PTH207 (Path's takes hidden files)
    files = [top / name for name in names if (top / name).is_file()]
    if not files:
        raise UserError(f"No file matches {top / pattern}. Check dataset.path.")
    return sorted(files, key=_part_order)


def _part_order(file: Path) -> tuple[Path, int, str]:
    """Return the key that sorts parts. Shards are numbered without padding, so 10.tar follows 9.tar."""
    return file.parent, len(file.name) if file.suffix == ".tar" else 0, file.name


def splits_of(files: Sequence[Path], top: Path, wanted: str | None) -> list[str]:
    """Return the split that each file's path below `top` names, or "" where it names none.

    A usual word such as `test`, or the word `wanted`, names the split of `test/0.tar` and `mnist_test.parquet`.
    Where names such as `test` and `test_hard` share that word, each whole name is a split.
    """
    found = [_word_and_name(file.relative_to(top).parts, wanted) for file in files]
    names = defaultdict(set)
    for word, name in found:
        names[word].add(name)
    return [word if len(names[word]) == 1 else name for word, name in found]


def check_complete(files: Sequence[Path]) -> None:
    """Refuse a set of parts that lacks one, by the count in their names or in `nshards.txt`."""
    numbers = defaultdict(set)
    for file in files:
        if part := _PART.match(file.name):
            numbers[file.parent / part["prefix"], int(part["total"])].add(int(part["number"]))
    for (prefix, total), present in numbers.items():
        if len(present) < total:
            first = 1 if total in present else 0
            absent = next(number for number in range(first, total + 1) if number not in present)
            raise UserError(
                f"{prefix} has {len(present)} of its {total} parts, and lacks {prefix.name}-{absent:05d}-of-"
                f"{total:05d}. Get it, or give a single part as dataset.path."
            )
    for folder in dict.fromkeys(file.parent for file in files if file.suffix == ".tar"):
        if (folder / SHARD_COUNT).is_file():
            _check_shard_count(folder / SHARD_COUNT)


def single_part_notes(file: Path) -> list[str]:
    """Return a note if a file that was given alone is, by its name, one part of several."""
    part = _PART.match(file.name)
    if part is None or int(part["total"]) < 2:
        return []
    pattern = f"{part['prefix']}-*{file.suffix}"
    return [f"{file.name} is one of {int(part['total'])} parts. The pattern {pattern} reads them all."]


def check_one_folder(splits: Mapping[Path, str]) -> None:
    """Refuse a split whose files lie in two folders. On the hub, those are two subsets of a dataset."""
    folders: dict[str, Path] = {}
    for file, split in splits.items():
        if folders.setdefault(split, file.parent) != file.parent:
            raise UserError(f"Both {folders[split]} and {file.parent} hold data. Give one as dataset.path.")


def _check_shard_count(file: Path) -> None:
    count = read_text(file).strip()
    if not count.isdecimal() or len(count) > 6:
        raise UserError(f"{file} must hold the number of tar files, and has {count[:40]!r}.")
    counted = {file.with_name(f"{number}.tar") for number in range(int(count))}
    present = {shard for shard in file.parent.glob("*.tar") if not shard.name.startswith(".")}
    if odd := sorted(counted ^ present):
        fault = "is not among them" if odd[0] in present else "does not exist"
        raise UserError(f"{file} counts {count} tar files, and {odd[0]} {fault}. Make the two agree.")


def _word_and_name(parts: Sequence[str], wanted: str | None) -> tuple[str, str]:
    """Return the word that names a split in a path, and the name that holds the word, less its numbering."""
    *folders, file = parts
    words = {*SPLITS, (wanted or "test").lower()}
    stated = _PART.match(file)
    if stated and words & set(stated["split"].lower().split("_")):
        return stated["split"], stated["split"]
    for part in folders if stated else (*folders, Path(file).stem):
        name = part if part.lower() in words else re.sub(r"([-_.]?\d+|-\d+-\w+)$", "", part)
        for word in (name.lower(), *re.split(r"[\W_]+", part.lower()), *re.split(r"[\W\d_]+", part.lower())):
            if word in words:
                return word, name
    return (stated["split"], stated["split"]) if stated else ("", "")


def _holds_shards(folder: Path) -> bool:
    """A stray archive beside images, or beside folders of them, does not make a webdataset."""
    if any(folder.glob(SHARD_COUNT)):
        return True
    if not (shards := list(folder.glob("*.tar"))):
        return False
    entries = [entry for entry in list_folder(folder) if entry.name != UNPACKED]
    return not any(map(is_folder, entries)) and sum(is_image(entry.name) for entry in entries) <= len(shards)
