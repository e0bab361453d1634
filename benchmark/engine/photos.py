"""Photos by their content. A file is hashed once in a process, and only what was hashed is decoded."""

from __future__ import annotations

import errno
import hashlib
import os
import stat
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from vlbench.data.limits import MAX_FILE_BYTES, check_file
from vlbench.errors import ImageError, UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.storage.cache import key_of
from vlbench.storage.hashes import Digests, stamp_of

# A file changed twice within one tick of its file system's clock would keep its stamp.
_SETTLED_NS = 2_000_000_000
_FILES_AT_ONCE = 512
_hashed: dict[str, tuple[str, bytes]] = {}
"""By path: the stamp that a file had, and its digest. The stamp names the inode, so a path may be relative."""
_hashing = threading.Lock()


class PhotoChangedError(UserError):
    """A photo is no longer what was hashed. Nothing was scored from it, so the run can be repeated."""


@dataclass(frozen=True, slots=True)
class Photo:
    """An image, with the SHA-256 that its file must have."""

    ref: ImageRef
    digest: bytes
    stamp: str = field(default="", compare=False)
    """While the file has this stamp, it has that digest."""

    @property
    def key(self) -> bytes:
        return key_of("image", self.digest, repr((self.ref.box, self.ref.upright)))

    def read(self) -> bytes:
        """The very bytes that were hashed."""
        try:
            with Path(self.ref.path).open("rb") as file:
                data = file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES) + 1)
                stamp = stamp_of(os.fstat(file.fileno()))
        except OSError as error:
            raise _unreadable(self.ref.path, error) from error
        if stamp != self.stamp and hashlib.sha256(data).digest() != self.digest:
            raise changed(self.ref.path)
        return data


class PhotoDigests:
    """An engine's hashes of photos. `cache_dir` keeps them from one process to the next."""

    def __init__(self, cache_dir: Path | None) -> None:
        self._files = Digests(cache_dir)
        self._promised: dict[str, bytes] = {}

    def of(self, paths: Sequence[str | Path]) -> list[bytes | OSError]:
        """The SHA-256 of each file, or the reason that it cannot be read.

        The engine then scores that content or raises `PhotoChangedError`, until the file is asked for again.
        """
        names = [str(path) for path in paths]
        found = self.hash(names)
        self._promised |= {name: digest for name, (_, digest) in found.items() if isinstance(digest, bytes)}
        return [found[name][1] for name in names]

    def photos(self, refs: Iterable[ImageRef]) -> dict[ImageRef, Photo | ImageError]:
        wanted = list(refs)
        found = self.hash([str(ref.path) for ref in wanted])
        for path, (_, digest) in found.items():
            if isinstance(digest, bytes) and self._promised.get(path, digest) != digest:
                del self._promised[path]
                raise changed(path)
        return {ref: as_photo(ref, *found[str(ref.path)]) for ref in wanted}

    def stream(self, refs: Sequence[ImageRef]) -> Iterator[Photo | ImageError]:
        """In order, hashed as they are needed."""
        for start in range(0, len(refs), _FILES_AT_ONCE):
            some = refs[start : start + _FILES_AT_ONCE]
            yield from map(self.photos(some).__getitem__, some)

    def hash(self, paths: Sequence[str]) -> dict[str, tuple[str, bytes | OSError]]:
        """The stamp and the digest of each file as it is now."""
        with _hashing:
            found: dict[str, tuple[str, bytes | OSError]] = {}
            new: dict[str, str] = {}
            for path in dict.fromkeys(paths):
                try:
                    stamp = _settled_stamp(path)
                except OSError as error:
                    found[path] = "", error
                    continue
                if (known := _hashed.get(path)) and known[0] == stamp:
                    found[path] = known
                else:
                    new[path] = stamp
            for path, digest in zip(new, self._files.of(list(new)) if new else [], strict=True):
                found[path] = new[path], digest
                if new[path] and isinstance(digest, bytes):
                    _hashed[path] = new[path], digest
            return found


def as_photo(ref: ImageRef, stamp: str, digest: bytes | OSError) -> Photo | ImageError:
    return _unreadable(ref.path, digest) if isinstance(digest, OSError) else Photo(ref, digest, stamp)


def changed(path: str) -> PhotoChangedError:
    return PhotoChangedError(f"The image {path} changed during the run. Run again once it is left alone.")


def _settled_stamp(path: str) -> str:
    """Empty where a stamp proves nothing, as on Windows, whose st_ctime is the time of creation."""
    status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:  # A pipe may never end.
        raise OSError(errno.EINVAL, "it is too large, or not a regular file", path)
    settled = os.name != "nt" and time.time_ns() - status.st_ctime_ns >= _SETTLED_NS
    return stamp_of(status) if settled else ""


def _unreadable(path: str, error: OSError) -> ImageError:
    if isinstance(error, FileNotFoundError):
        return ImageError(f"The image {path} does not exist. Check the path.")
    try:
        with suppress(OSError):
            check_file(path, ImageError)
    except ImageError as refusal:
        return refusal
    return ImageError(f"Cannot read the image {path}: {error.strerror}.")
