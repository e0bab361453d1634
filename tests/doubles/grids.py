"""Wrappers, a Hydra sweeper and a Hydra callback for the tests of grids."""

import gc
import os
import signal
import weakref
import zlib
from pathlib import Path

from hydra.experimental.callback import Callback

import vlbench

from doubles import toys

_ALIVE = weakref.WeakSet()


class Trained(toys.Pair):
    """Its scores and its fingerprint follow from the content of a checkpoint."""

    def __init__(self, checkpoint, api_key=None, options=None):
        content = Path(checkpoint).read_text()
        super().__init__(fingerprint=content, salt=content)
        self.note(f"key {api_key} {options}")


class Eager:
    """Loads its weights in its constructor, as wrappers written for VL-CheckList do."""

    def __init__(self, salt=""):
        gc.collect()
        with Path("calls.log").open("a") as file:
            file.write(f"built beside {len(_ALIVE)}\n")
        _ALIVE.add(self)
        self.salt = self.fingerprint = f"salt {salt}"

    def model_name(self):
        return "Eager"

    def predict(self, images, texts, src_type):
        chances = [zlib.crc32((self.salt + text).encode()) / 2**32 for text in texts]
        return {"probs": [[1 - chance, chance] for chance in chances]}


class Instant(vlbench.PairScorer):
    uses_device = False

    def __init__(self, salt=""):
        self.salt = self.fingerprint = f"salt {salt}"

    def score(self, images, texts):
        return [[zlib.crc32((self.salt + text).encode()) / 2**32 for text in row] for row in texts]


class Witness(Callback):
    def on_multirun_start(self, config, **_):
        self._note("start")

    def on_job_end(self, config, job_return, **_):
        self._note(f"job {float(job_return.return_value):.3f}")

    def _note(self, line):
        with Path("calls.log").open("a") as file:
            file.write(f"hydra {line}\n")


def write_configs():
    """Returns the arguments that make these wrappers and the toys available, on one file of captions."""
    toys.write_pairs()
    arguments = toys.write_configs()
    for name, options in {
        "trained": "name: trained\ncheckpoint: ???",
        "eager": "salt: ''",
        "instant": "name: instant\nsalt: ''",
    }.items():
        Path(f"my/model/{name}.yaml").write_text(f"_target_: {__name__}.{name.title()}\n{options}")
    return [*arguments, "num_samples=0", "report=false"]


def write_checkpoints(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))


def run_until(moment, arguments):
    """Run the command in a child that is killed just before its `moment`th opening, moving or removing of a file.

    Returns how many there were, or None if it was killed.
    """
    import sys

    from vlbench.cli.main import main

    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with os.fdopen(reader) as pipe:
            count = pipe.read()
        os.waitpid(child, 0)
        return int(count) if count else None
    seen = 0

    def watch(event, details):
        nonlocal seen
        if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir") and "output" in str(
            details[0]
        ):
            seen += 1
            if seen == moment:
                os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(watch)
        main(arguments)
        os.write(writer, str(seen).encode())
    finally:
        os._exit(0)
