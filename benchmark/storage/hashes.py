"""Content hashes of files, remembered for as long as a file is untouched."""

import hashlib
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vlbench.storage.cache import Store, key_of

# A file changed twice within one tick of its file system's clock would keep its stamp.
_SETTLED_NS = 2_000_000_000
_FEW = 16


def stamp_of(status: os.stat_result) -> str:
    """Changes with every write. A copy can preserve the modification time, but not the change time."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Digests:
    def __init__(self, cache_dir: Path | None) -> None:
        self._store = cache_dir and Store(cache_dir, "file digests", "hashes of files")

    def of(self, paths: Sequence[str | Path]) -> list[bytes | OSError]:
        """The SHA-256 of each file, or the reason that it cannot be read."""
        keys = [_memo_key(path) for path in paths]
        known = self._store.get(key for key in keys if key) if self._store else {}
        results: list[bytes | OSError] = [known.get(key, b"") for key in keys]
        unknown = [index for index, key in enumerate(keys) if key not in known]
        with ThreadPoolExecutor(4) as pool:
            hashes = (pool.map if len(unknown) > _FEW else map)(_hash, [paths[i] for i in unknown])
            for index, digest in zip(unknown, hashes, strict=True):
                results[index] = digest
        fresh = {
            keys[i]: value
            for i in unknown
            if keys[i] and isinstance(value := results[i], bytes) and _memo_key(paths[i]) == keys[i]
        }
        if self._store:
            self._store.put(fresh)
        return results


def _memo_key(path: str | Path) -> bytes:
    """Empty for a file whose hash must not be remembered."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path is slow to make)
    except (OSError, ValueError):
        return b""
    # On Windows st_ctime is the time of creation, so a stamp proves nothing.
    if os.name == "nt" or time.time_ns() - status.st_ctime_ns < _SETTLED_NS:
        return b""
    return key_of(os.path.abspath(path), stamp_of(status))  # noqa: PTH100


def _hash(path: str | Path) -> bytes | OSError:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        return error
