"""Writing files so that a reader never sees half of one."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

_SURROGATE = re.compile("[\ud800-\udfff]")


def user_cache_dir() -> Path:
    """The default `cache_dir`. Downloaded weights and generated demo data are kept below it too."""
    return Path(os.environ.get("VLBENCH_CACHE") or platformdirs.user_cache_dir("vlbench"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON that is valid UTF-8, even for a file name that is not."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)
    if text.isascii():
        return text
    # Readers that split on Unicode's line breaks would cut a record in two.
    for mark in "\x85\u2028\u2029":
        text = text.replace(mark, f"\\u{ord(mark):04x}")
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
