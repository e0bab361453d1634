"""What makes two tasks, and two sets of data, the same."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from vlbench.identity.code import class_name
from vlbench.interfaces.dataset import Dataset, Item
from vlbench.interfaces.task import Task
from vlbench.state import state_of
from vlbench.storage.cache import key_of

if TYPE_CHECKING:
    from vlbench.results.schema import Run


def task_key(task: Task[Any], options: Mapping[str, Any] | None) -> str:
    """Its class, its fingerprint, and the `options` that it was built from or else what the object holds."""
    if options is None:
        state = state_of(task)
        held = uuid.uuid4().hex if state is None else state.digest
    else:
        held = json.dumps(options, sort_keys=True, default=repr)
    return key_of(class_name(task), task.fingerprint(), held).hex()


def files_of(item: Item) -> list[str]:
    return [*(image.path for image in item.images), *item.other_files()]


def data_key(
    dataset: Dataset[Any], items: Sequence[Item], digests: Mapping[str, bytes], facts: object
) -> str:
    """The rows, their files' content, and whatever other `facts` a result states of them."""
    rows = (key_of(repr(item), *(digests.get(path, b"") for path in files_of(item))) for item in items)
    about = json.dumps([dataset.fingerprint(), dataset.describe(), facts], sort_keys=True, default=repr)
    return key_of(class_name(dataset), about, *rows).hex()


def items_hash(items: Iterable[Item], content: bool = True) -> str:
    """Of the items' ids and, with `content`, of what they show wherever the data lies."""
    digest = hashlib.sha256()
    for item in items:
        text = ascii((item.id, *item.content())) if content else item.id
        digest.update(f"{text}\n".encode("utf-8", "surrogatepass"))
    return digest.hexdigest()


def photos_hash(items: Iterable[Item], digests: Mapping[str, bytes]) -> str:
    """Of the content of the items' files, wherever they lie."""
    return key_of(*(digests.get(path, b"") for item in items for path in files_of(item))).hex()


def data_keys(runs: Mapping[str, Run]) -> dict[str, Hashable]:
    """For results on one dataset, by any names: keys that are equal where the rows and the photos were.

    A blind model reads no photo, so it goes with the photos that most others read. A result of format 1 does
    not say what its photos were: it goes with the others only if they all agree.
    """
    read: dict[str | None, Counter[str]] = {}
    for run in runs.values():
        if run.photos_hash:
            read.setdefault(run.items_hash, Counter())[run.photos_hash] += 1
    keys: dict[str, Hashable] = {}
    for name, run in runs.items():
        photos, others = run.photos_hash, read.get(run.items_hash, Counter())
        if photos is None and others and (run.blind or len(others) == 1):
            photos = max(sorted(others), key=others.__getitem__)
        keys[name] = (run.items_hash, photos)
    return keys
