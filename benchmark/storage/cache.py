"""The cache: bytes by key in SQLite, one file per namespace.

SQLite gives atomic writes and locking between processes. Each value carries a checksum, so a damaged
entry is a miss. A cache is never worth a failed run: a file that cannot be used is replaced or passed
over, with a warning.
"""

import hashlib
import logging
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

log = logging.getLogger(__name__)

_FOLDER = "entries-1"
_KEYS_PER_QUERY = 900
_COMMIT_EVERY = 1.0
_MOST_HELD = 50_000
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
T = TypeVar("T")


def key_of(*parts: str | bytes) -> bytes:
    """A key that differs whenever the sequence of parts does."""
    digest = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.digest()


def checksum_of(key: bytes, value: bytes) -> int:
    """Shows an entry that was damaged, or that lies under another's key."""
    return zlib.crc32(value, zlib.crc32(key))


class Store:
    """With `cache_dir=None` it is private, spills to a temporary file, and ends with the object.

    `label` is what `vlbench cache` shows for the namespace. Safe to share between threads.
    """

    def __init__(self, cache_dir: Path | None, namespace: str, label: str = "") -> None:
        self._path = None if cache_dir is None else cache_dir / _FOLDER / f"{key_of(namespace).hex()}.sqlite"
        self._label = label
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._held: dict[bytes, bytes] = {}
        self._due = 0.0

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """The entries that are present and whole."""
        wanted, held = list(keys), self._held

        def read(db: sqlite3.Connection) -> dict[bytes, bytes]:
            found = {}
            for start in range(0, len(wanted), _KEYS_PER_QUERY):
                some = wanted[start : start + _KEYS_PER_QUERY]
                query = (
                    "SELECT key, CAST(value AS BLOB), checksum FROM entries"
                    f" WHERE key IN ({','.join('?' * len(some))})"
                )
                for key, value, checksum in db.execute(query, some):
                    if value is not None and checksum == checksum_of(key, value):
                        found[key] = value
            return found

        return (self._attempt(read) if wanted else {}) | {key: held[key] for key in wanted if key in held}

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        rows = [(key, value, checksum_of(key, value)) for key, value in entries.items()]

        def write(db: sqlite3.Connection) -> None:
            with db:
                db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

        if rows:
            self._attempt(write)

    def put_soon(self, entries: Mapping[bytes, bytes]) -> None:
        """Like `put` by the next `flush`, for one thread. A commit for each batch would slow a fast model."""
        self._held |= entries
        if time.monotonic() >= self._due or len(self._held) >= _MOST_HELD:
            self.flush()

    def flush(self) -> None:
        held, self._held, start = self._held, {}, time.monotonic()
        self.put(held)
        # A commit rewrites more of a larger index, so they are spaced to stay a small part of the run.
        self._due = start + max(_COMMIT_EVERY, 10 * (time.monotonic() - start))

    def entries(self) -> dict[bytes, bytes]:
        """All of them, for a store that is known to be small."""
        keys = self._attempt(lambda db: [key for (key,) in db.execute("SELECT key FROM entries")])
        return self.get(keys) | self._held

    def labels(self) -> list[str]:
        """Those under which the namespace was used so far. Asking does not make its file."""
        return _summary(self._path).labels if self._path is not None and self._path.is_file() else []

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    __del__ = close

    def _attempt(self, action: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            replaced = False
            while True:
                try:
                    self._db = self._db or self._open()
                    return action(self._db)
                except (sqlite3.Error, OSError) as error:
                    self.close()
                    if self._path is None:
                        raise OSError(
                            f"the temporary folder cannot hold the run's scores: {error}"
                        ) from error
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE and not replaced:
                        log.warning("The cache file %s is damaged, and is started again.", self._path)
                        replaced = True
                        with suppress(OSError):
                            self._path.unlink()
                    else:
                        log.warning("Going on without the cache file %s: %s.", self._path, error)
                        self._path = None

    def _open(self) -> sqlite3.Connection:
        if self._path is not None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(
            self._path or "", timeout=120, check_same_thread=False, isolation_level="IMMEDIATE"
        )
        try:
            # The rollback journal, unlike WAL, works on the network file systems of clusters. Nothing is
            # synced: a killed process leaves a whole file, and the checksums catch a power cut.
            db.executescript(
                "PRAGMA synchronous = OFF; PRAGMA cache_size = -65536; PRAGMA page_size = 16384;"
                "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER);"
                "CREATE TABLE IF NOT EXISTS about (label TEXT PRIMARY KEY);"
            )
            if not db.execute("SELECT 1 FROM about WHERE label = ?", [self._label]).fetchone():
                with db:
                    db.execute("INSERT OR IGNORE INTO about VALUES (?)", [self._label])
        except sqlite3.Error:
            db.close()
            raise
        return db


@dataclass(frozen=True)
class CacheFile:
    """One namespace's file. `entries` is None if it cannot be read."""

    path: Path
    size: int
    labels: list[str]
    entries: int | None


def cache_files(cache_dir: Path) -> list[CacheFile]:
    return sorted(map(_summary, sorted((cache_dir / _FOLDER).glob("*.sqlite"))), key=lambda file: file.labels)


def _summary(path: Path) -> CacheFile:
    try:
        with closing(sqlite3.connect(path, timeout=120)) as db:
            labels = [label for (label,) in db.execute("SELECT label FROM about")]
            (entries,) = db.execute("SELECT count(*) FROM entries").fetchone()
    except sqlite3.Error:
        labels, entries = [], None
    return CacheFile(path, path.stat().st_size, labels, entries)
