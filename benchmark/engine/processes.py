"""A process that prepares photos for one loader thread, free of the run's GIL.

It is started afresh, not forked from a process that has threads and a GPU. Unlike multiprocessing's, it does
not run the user's script again, and it ends when its input closes, so even a killed run leaves none behind.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any, cast

from vlbench.engine.methods import Preparer
from vlbench.engine.photos import Photo
from vlbench.errors import UserError

_PROGRAM = "from vlbench.engine.processes import serve; serve()"


def decode(photo: Photo, data: bytes, preparer: Preparer) -> Any:
    from vlbench.data.images import open_image

    image = open_image(photo.ref, data)
    image.info["source"] = photo.ref
    return preparer(image)


class LoaderProcess:
    """`ready` once it has its pickled `preparer`, and never if it cannot unpickle that."""

    def __init__(self, preparer: bytes) -> None:
        self.ready = False
        paths = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | threads | {"PYTHONPATH": paths},
            start_new_session=True,  # Ctrl-C is for the run to handle.
        )
        threading.Thread(target=self._greet, args=(preparer,), daemon=True).start()

    def prepare(self, photo: Photo) -> Any:
        try:
            prepared = self._ask(photo)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise UserError(
                f"A loader process died on the image {photo.ref.path}. If memory ran out, lower workers=."
            ) from error
        if isinstance(prepared, Exception):
            raise prepared
        return prepared

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # Closes the pipes, and waits.
            pass

    def _greet(self, preparer: bytes) -> None:
        with suppress(EOFError, OSError, ValueError):
            self.ready = self._ask(preparer)

    def _ask(self, question: object) -> Any:
        _send(question, cast(IO[bytes], self._process.stdin))
        return pickle.load(cast(IO[bytes], self._process.stdout))


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not reach the pipe.
    with suppress(Exception):
        preparer = pickle.loads(pickle.load(sys.stdin.buffer))
        _send(True, answers)
        while True:
            photo = pickle.load(sys.stdin.buffer)
            try:
                prepared = decode(photo, photo.read(), preparer)
            except (UserError, MemoryError) as error:
                prepared = error
            _send(prepared, answers)
    os._exit(0)


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()
