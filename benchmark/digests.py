"""Content hashes of files, remembered for as long as a file is untouched."""

import hashlib
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vlbench.store import Store, key_of

# A file changed twice within one tick of its file system's clock would keep its stamp.
_SETTLED_NS = 2_000_000_000


def stamp_of(status: os.stat_result) -> str:
    """Changes with every write. A copy can preserve the modification time, but not the change time."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Digests:
    def __init__(self, cache_dir: Path | None) -> None:
        self._store = Store(cache_dir, "file digests", "hashes of files")

    def of(self, paths: Sequence[str | Path]) -> list[bytes | OSError]:
        """The SHA-256 of each file, or the reason that it cannot be read."""
        keys = [_memo_key(path) for path in paths]
        known = self._store.get(key for key in keys if key)
        results: list[bytes | OSError] = [known.get(key, b"") for key in keys]
        unknown = [index for index, key in enumerate(keys) if key not in known]
        with ThreadPoolExecutor(4) as pool:
            for index, digest in zip(unknown, pool.map(_hash, [paths[i] for i in unknown]), strict=True):
                results[index] = digest
        self._store.put(
            {keys[i]: value for i in unknown if keys[i] and isinstance(value := results[i], bytes)}
        )
        return results


def _memo_key(path: str | Path) -> bytes:
    """Empty for a file whose hash must not be remembered."""
    try:
        status = Path(path).stat()
    except OSError:
        return b""
    # On Windows st_ctime is the time of creation, so a stamp proves nothing.
    if os.name == "nt" or time.time_ns() - status.st_ctime_ns < _SETTLED_NS:
        return b""
    return key_of(str(Path(path).absolute()), stamp_of(status))


def _hash(path: str | Path) -> bytes | OSError:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        return error
