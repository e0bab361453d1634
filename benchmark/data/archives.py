"""Taking single files out of a zip archive, on disk or on a server that sends parts of it."""

import io
import threading
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from vlbench.data.limits import MAX_FILE_BYTES
from vlbench.data.web import DownloadError, TransientError, Web, shown


class RemoteFile(io.RawIOBase):
    """A file on a server. Each read is a range request, unless it lies within `held`."""

    def __init__(self, web: Web, url: str, size: int) -> None:
        self._web, self._url, self._position = web, url, 0
        self.size = size
        self.held = (0, b"")
        """An offset, and the bytes from there on."""

    @classmethod
    def at(cls, web: Web, url: str) -> "RemoteFile | None":
        """None if the server sends only whole files."""

        def size() -> str:
            with web.get(url, {"Range": "bytes=0-0"}) as response:
                ranged = response.status_code == httpx.codes.PARTIAL_CONTENT
                return response.headers.get("Content-Range", "").rpartition("/")[2] if ranged else ""

        found = web.retrying(url, size)
        return cls(web, url, int(found)) if found.isdecimal() else None

    def part(self, start: int, end: int) -> bytes:
        """Any thread may call this."""
        if not 0 < end - start <= MAX_FILE_BYTES:
            raise zipfile.BadZipFile("an entry has an impossible size")

        def attempt() -> bytes:
            with self._web.get(self._url, {"Range": f"bytes={start}-{end - 1}"}) as response:
                if response.headers.get("Content-Range") != f"bytes {start}-{end - 1}/{self.size}":
                    raise TransientError("the archive changed on the server")
                data = bytearray()
                for block in response.iter_bytes():
                    data += block
                    if len(data) > end - start:
                        break
            if len(data) != end - start:
                raise TransientError("the reply has the wrong length")
            return bytes(data)

        return self._web.retrying(self._url, attempt)

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self.size if size is None or size < 0 else min(start + size, self.size)
        if end <= start:
            return b""
        self._position = end
        offset, data = self.held
        if offset <= start and end <= offset + len(data):
            return data[start - offset : end - offset]
        return self.part(start, end)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError("Seek before the start of the file.")
        self._position = position
        return position

    def seekable(self) -> bool:
        return True


class Archive:
    """Members are only ever looked up. Their names never decide where a file is written."""

    def __init__(self, file: Path | RemoteFile, url: str) -> None:
        self._remote = file if isinstance(file, RemoteFile) else None
        self._name = shown(url) if self._remote else str(file)
        self._lock = threading.Lock()
        with self._reading():
            self._zip = zipfile.ZipFile(file)
        members = self._zip.infolist()
        self._boundaries = sorted([self._zip.start_dir, *(member.header_offset for member in members)])
        self._by_name: dict[str, list[zipfile.ZipInfo]] = {}
        for member in members:
            self._by_name.setdefault(member.filename.rpartition("/")[2], []).append(member)

    def close(self) -> None:
        self._zip.close()

    def read(self, path: str, max_bytes: int) -> bytes:
        """The member whose path ends in `path`, since archives wrap their files in a folder or two."""
        named = self._by_name.get(path.rpartition("/")[2], [])
        members = [member for member in named if f"/{member.filename}".endswith(f"/{path}")]
        if len(members) != 1:
            raise DownloadError(f"{self._name} has {len(members) or 'no'} files named {path}.")
        member = members[0]
        if max(member.file_size, member.compress_size) > max_bytes:
            raise DownloadError(f"{path} in {self._name} is over the limit of {max_bytes:,} bytes.")
        with self._reading():
            start = member.header_offset
            end = self._boundaries[bisect_right(self._boundaries, start)]
            # One request for the header and the data, made before the lock so that threads overlap.
            data = self._remote.part(start, end) if self._remote else b""
            with self._lock:
                if self._remote:
                    self._remote.held = (start, data)
                with self._zip.open(member) as file:
                    return file.read(max_bytes + 1)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        # zipfile raises RuntimeError for an encrypted member, and for a method that it lacks.
        except (zipfile.BadZipFile, zlib.error, EOFError, IndexError, RuntimeError, ValueError) as error:
            remedy = "Check the address." if self._remote else "Delete it and run the command again."
            raise DownloadError(f"Cannot read the zip archive {self._name}: {error}. {remedy}") from error
