"""Decoding and preprocessing photos beside the model, a bounded way ahead of it.

Threads do it, since Pillow and NumPy release the GIL for most of their work. The rest holds the GIL, and with
many threads that becomes the limit. The loader measures this, and then gives each thread a process.
"""

from __future__ import annotations

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from typing import Any

from vlbench.engine.methods import Preparer
from vlbench.engine.photos import Photo
from vlbench.engine.prepared import PreparedImages
from vlbench.engine.processes import LoaderProcess, decode
from vlbench.errors import ImageError

_PHOTOS_PER_MEASUREMENT = 256
_LEAST_SHARE_RUNNING = 0.75
"""Threads that compute for less of their time than this are waiting for the GIL."""


class Loader:
    """With no `workers`, the calling thread does the work.

    `has_cores` says that the model runs on another device, so that a thread that waits is not short of a core.
    """

    def __init__(self, preparer: Preparer, workers: int, kept: PreparedImages, has_cores: bool) -> None:
        self.preparer, self.workers = preparer, workers
        self._kept = kept
        self._pool = ThreadPoolExecutor(max(workers, 1), "vlbench-loader")
        self._early: dict[Photo, Future[Any]] = {}
        self._measuring = has_cores and preparer.shared is not None and workers > 1
        self._timings: list[tuple[float, float]] = []
        self._pickled: bytes | None = None
        self._processes: dict[int, LoaderProcess] = {}

    def stream(
        self,
        photos: Iterable[Photo | ImageError],
        ahead: Callable[[], int],
        following: Callable[[], Iterable[Photo]] = tuple,
    ) -> Generator[Any | ImageError]:
        """Each photo prepared, in order, with at most `ahead()` under way.

        As they run out, work starts on those `following`, which the next stream is likely to ask for.
        """
        waiting, early, self._early = iter(photos), self._early, {}
        later: Iterator[Photo] | None = None
        queue: deque[Future[Any]] = deque()
        try:
            while True:
                for photo in islice(waiting, max(0, ahead() - len(queue))):
                    started = early.pop(photo, None) if isinstance(photo, Photo) else None
                    queue.append(started or self._start(photo))
                if not queue:
                    return
                if self.workers and (room := ahead() - len(queue) - len(self._early)) > 0:
                    later = later or iter(following())
                    self._early |= {photo: self._start(photo) for photo in islice(later, room)}
                yield queue.popleft().result()
        finally:
            wait([future for future in (*queue, *early.values()) if not future.cancel()])

    def use_processes(self) -> None:
        """From now on, if the preprocessing can be pickled. A thread goes on working until its process is ready."""
        self._measuring = False
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            self._pickled = pickle.dumps(self.preparer)

    @property
    def processes(self) -> int:
        """How many are at work."""
        return sum(process.ready for process in list(self._processes.values()))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._early.clear()
        while self._processes:
            self._processes.popitem()[1].close()

    def _start(self, photo: Photo | ImageError) -> Future[Any]:
        known: Any = photo
        if isinstance(photo, Photo):
            shared = self.preparer.shared
            known = None if shared is None else self._kept.get(shared.name, photo.key)
            if known is None and self.workers:
                return self._pool.submit(self._load, photo)
            known = self._load(photo) if known is None else known
        done: Future[Any] = Future()
        done.set_result(known)
        return done

    def _load(self, photo: Photo) -> Any:
        try:
            process = self._own_process()
            prepared = process.prepare(photo) if process and process.ready else self._in_thread(photo)
        except ImageError as error:
            return error
        if self.preparer.shared is not None:
            self._kept.put(self.preparer.shared.name, photo.key, prepared)
        return prepared

    def _own_process(self) -> LoaderProcess | None:
        thread = threading.get_ident()
        if self._pickled is not None and thread not in self._processes:
            self._processes[thread] = LoaderProcess(self._pickled)
        return self._processes.get(thread)

    def _in_thread(self, photo: Photo) -> Any:
        data = photo.read()
        start, computing = time.perf_counter(), time.thread_time()
        prepared = decode(photo, data, self.preparer)
        if self._measuring:
            self._note(time.thread_time() - computing, time.perf_counter() - start)
        return prepared

    def _note(self, computing: float, elapsed: float) -> None:
        self._timings.append((computing, elapsed))
        if len(timings := self._timings) >= _PHOTOS_PER_MEASUREMENT:
            self._timings = []
            computing, elapsed = map(sum, zip(*list(timings), strict=True))
            if computing < _LEAST_SHARE_RUNNING * elapsed:
                self.use_processes()
