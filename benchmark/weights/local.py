"""A checkpoint's files on disk, held to the content that they had when they were hashed."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from vlbench.errors import UserError
from vlbench.interfaces.model import Runtime
from vlbench.storage.cache import key_of
from vlbench.storage.hashes import Digests, stamp_of

# No loader reads these, and a trainer may go on writing them beside its weights.
_NEVER_READ = ("*.md", "*.log", "*.out", "*.err", "*.csv", "*.jsonl", "*.png", "*.jpg", "events.out.*")
# A file that is written twice within one tick of its file system's clock keeps its stamp.
_TICK_NS = 2_000_000_000


def is_read(name: str) -> bool:
    """Whether a file of this name can play a part in a model's scores."""
    return not any(fnmatchcase(name, pattern) for pattern in (".*", *_NEVER_READ))


class HashedFiles:
    """A file, or the files that lie directly in a folder. A link to either is followed once, now."""

    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._given, self._cache_dir = path, runtime.cache_dir
        self.path = path.resolve()
        started = time.time_ns()
        stamps = self._stamps()
        self._hashes = self._hashed()
        if self._stamps() != stamps:
            raise self._changed()
        settled = all(started - file.stat().st_ctime_ns > _TICK_NS for file in stamps)
        self._trusted_stamps = stamps if settled and os.name != "nt" else None
        if self.path.is_dir():
            parts = [part for file, digest in self._hashes.items() for part in (file.name, digest)]
        else:
            parts = list(self._hashes.values())
        self.digest = key_of(*parts).hex()

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """What the block reads is what was hashed. If not, that is the error, whatever else the block raised."""
        stamps = self._stamps()
        try:
            yield
        finally:
            if not (stamps == self._trusted_stamps or self._same_content()) or self._stamps() != stamps:
                raise self._changed()

    def _same_content(self) -> bool:
        now, then = (
            {f: h for f, h in some.items() if self._matters(f)} for some in (self._hashed(), self._hashes)
        )
        return now == then

    def _matters(self, file: Path) -> bool:
        return file == self.path or is_read(file.name)

    def _files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        return sorted(
            file for file in self.path.iterdir() if file.is_file() and not file.name.startswith(".")
        )

    def _stamps(self) -> dict[Path, str]:
        try:
            return {file: stamp_of(file.stat()) for file in self._files() if self._matters(file)}
        except OSError as error:
            raise _unreadable(self._given, error) from error

    def _hashed(self) -> dict[Path, bytes]:
        files, hashes = self._files(), {}
        for file, digest in zip(files, Digests(self._cache_dir).of(files), strict=True):
            if isinstance(digest, OSError):
                raise _unreadable(file, digest)
            hashes[file] = digest
        return hashes

    def _changed(self) -> UserError:
        return UserError(
            f"The checkpoint {self._given} changed while it was in use, so its scores would be filed under "
            "other weights. Run again once it is saved, or score a copy that nothing writes to."
        )


def digest_of(path: Path, runtime: Runtime) -> str:
    """The content hash of a file, or of the files that lie directly in a folder."""
    return HashedFiles(path, runtime).digest


def _unreadable(path: Path, error: OSError) -> UserError:
    return UserError(f"Cannot read the checkpoint {path}: {error.strerror}. Check the path.")
