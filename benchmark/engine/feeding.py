"""Keeping a model fed: a loader for each of its methods, running ahead across windows and cells."""

from __future__ import annotations

import threading
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from vlbench.engine.loader import Loader
from vlbench.engine.methods import Preparer, preparer_for
from vlbench.engine.photos import Photo, PhotoDigests, as_photo
from vlbench.engine.prepared import PreparedImages
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Model

_BATCHES_AHEAD = 4
"""Of images as bytes, enough to go on while captions are encoded. Others may be large, and get one batch."""
_REFS_FORESEEN = 2048
_FILES_AT_ONCE = 128
_PAUSE = 0.002
"""Seconds in which the cell that is being scored can get its own hashes."""


class Feeder:
    def __init__(
        self, model: Model, name: str, digests: PhotoDigests, workers: int, kept: PreparedImages
    ) -> None:
        self._model, self._name, self._digests, self._workers, self._kept = (
            model,
            name,
            digests,
            workers,
            kept,
        )
        self.loaders: dict[str, Loader] = {}
        self._next_cell: _NextCell | None = None

    def preparer(self, method: str) -> Preparer:
        """Only once the model is loaded."""
        if method not in self.loaders:
            preparer = preparer_for(self._model, self._name, method)
            self.loaders[method] = Loader(
                preparer, self._workers, self._kept, self._model.runtime.device != "cpu"
            )
        return self.loaders[method].preparer

    def stream(
        self,
        photos: Iterable[Photo | ImageError],
        method: str,
        batch_size: Callable[[], int],
        following: Sequence[ImageRef],
        stored: Callable[[list[bytes]], Container[bytes]],
    ) -> Generator[Any | ImageError]:
        """The photos prepared, in order. `stored` tells which keys need no decoding."""
        shared = self.preparer(method).shared
        batches = _BATCHES_AHEAD if shared is not None and shared.levels is not None else 1

        def foreseen() -> Iterator[Photo]:
            # A user's own `prepare_image` is not called for a cell that may never run.
            refs = following or (self._next_cell.refs if self._next_cell and shared else ())
            wanted = list(dict.fromkeys(refs))[:_REFS_FORESEEN]
            current = set(photos) if isinstance(photos, list) else set()
            for start in range(0, len(wanted), _FILES_AT_ONCE):
                some = wanted[start : start + _FILES_AT_ONCE]
                hashes = self._digests.hash([str(ref.path) for ref in some])
                found = (as_photo(ref, *hashes[str(ref.path)]) for ref in some)
                new = {
                    photo.key: photo for photo in found if isinstance(photo, Photo) and photo not in current
                }
                known = stored(list(new))
                yield from (photo for key, photo in new.items() if key not in known)

        return self.loaders[method].stream(photos, lambda: batches * batch_size(), foreseen)

    def look_ahead(self, refs: Callable[[], Sequence[ImageRef]]) -> None:
        if self._next_cell is not None:
            self._next_cell.stopped.set()
        self._next_cell = _NextCell(refs, self._digests)

    def close(self) -> None:
        if self._next_cell is not None:
            self._next_cell.stopped.set()
        self._next_cell = None
        while self.loaders:
            self.loaders.popitem()[1].close()


class _NextCell:
    """Lists and hashes its photos in a thread. Errors are dropped, since that cell will meet and report them."""

    def __init__(self, list_refs: Callable[[], Sequence[ImageRef]], digests: PhotoDigests) -> None:
        self.refs: Sequence[ImageRef] = ()
        self.stopped = threading.Event()
        threading.Thread(
            target=self._hash, args=(list_refs, digests), name="vlbench-ahead", daemon=True
        ).start()

    def _hash(self, list_refs: Callable[[], Sequence[ImageRef]], digests: PhotoDigests) -> None:
        with suppress(Exception):
            self.refs = list_refs()
            paths = list(dict.fromkeys(str(ref.path) for ref in self.refs))
            for start in range(0, len(paths), _FILES_AT_ONCE):
                if self.stopped.wait(_PAUSE):
                    return
                digests.hash(paths[start : start + _FILES_AT_ONCE])
