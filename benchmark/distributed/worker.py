"""A rank other than the first: it scores its share of each cell, and writes nothing."""

import os
import pickle
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from vlbench.config.settings import Settings
from vlbench.distributed.channel import IDLE, Link, LinkError
from vlbench.distributed.shards import Shard
from vlbench.errors import UserError
from vlbench.interfaces.task import Config, Context
from vlbench.run.engines import EngineSlot

_REPORT_EVERY = 0.1


@dataclass(frozen=True)
class Job:
    config: Config
    objects: bytes
    """The pickled task and dataset, and the model if the caller gave an object."""
    fingerprint: str | None
    rows: list[tuple[str, ...]]
    """The id and the content of each item to score."""


@dataclass
class Report:
    """Sent several times a second, so that it is also the rank's pulse."""

    outcomes: list[tuple[int, Any]] = field(default_factory=list)
    final: bool = False
    seconds: float = 0.0
    error: str | None = None


def with_own_device(config: Config, devices: tuple[str, ...], local_rank: int) -> Config:
    if len(devices) > 1:
        if local_rank >= len(devices):
            raise UserError(
                f"devices has {len(devices)} entries, and torchrun started more processes on this machine."
            )
        device = devices[local_rank]
    else:
        import torch

        any_gpu = devices[0] == "cuda" or (devices[0] == "auto" and torch.cuda.is_available())
        device = f"cuda:{local_rank}" if any_gpu else devices[0]
    return Config(config | {"device": device, "devices": "auto"})


def serve(link: Link, local_rank: int) -> int:
    """Take jobs until the first rank sends an exit status."""
    slot = EngineSlot()
    try:
        while isinstance(job := link.receive(0, IDLE), Job):
            news: SimpleQueue[tuple[int, Any] | Report] = SimpleQueue()
            stop = threading.Event()
            reporter = threading.Thread(target=_report, args=(link, news, stop), daemon=True)
            reporter.start()
            news.put(_work(job, slot, local_rank, news, stop))
            reporter.join()
        return int(job)
    except LinkError:
        return 1


def _work(
    job: Job, slot: EngineSlot, local_rank: int, news: SimpleQueue[Any], stop: threading.Event
) -> Report:
    try:
        settings = Settings.from_config(job.config)
        task, dataset, slot.model = pickle.loads(job.objects)
        engine = slot.engine(with_own_device(job.config, settings.devices, local_rank))
        if engine.fingerprint != job.fingerprint:
            raise UserError(
                "It has other weights than the first rank. Give every machine the same checkpoint."
            )
        by_id = {item.id: item for item in dataset.items()}
        items = [by_id[row[0]] for row in job.rows if row[0] in by_id]
        if [(item.id, *item.content()) for item in items] != job.rows:
            raise UserError(
                f"It has other rows in {dataset.name} than the first rank. Give every machine the same data."
            )
        shard = Shard(task, items, Context(engine, dataset, settings.seed))
        with closing(shard.outcomes()) as outcomes:
            for outcome in outcomes:
                news.put(outcome)
                if stop.is_set():
                    break
        return Report(final=True, seconds=shard.seconds)
    except Exception as error:
        return Report(
            final=True, error=str(error) if isinstance(error, UserError) else traceback.format_exc()
        )


def _report(link: Link, news: SimpleQueue[Any], stop: threading.Event) -> None:
    while True:
        stopped = stop.wait(_REPORT_EVERY)
        entries = [news.get() for _ in range(news.qsize())]
        report = entries.pop() if entries and isinstance(entries[-1], Report) else Report(final=stopped)
        report.outcomes = entries
        try:
            link.send(0, report)
            if report.final:
                return
            if link.receive(0):
                stop.set()
        except LinkError:
            os._exit(1)  # The first rank is gone, and the main thread may be deep in a forward pass.


def main() -> int:
    """The entry point of the processes that `devices=` starts."""
    import torch.distributed as dist

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first rank answers Ctrl-C, and ends the others.
    path, rank, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    threading.Thread(target=_end_with_parent, args=(int(sys.argv[4]), Path(path).parent), daemon=True).start()
    store = dist.FileStore(path, -1)
    store.set(f"up {rank}", "")
    return serve(Link(store, rank, size, loopback=True), rank)


def _end_with_parent(parent: int, folder: Path) -> None:
    """Until the ranks are linked, nothing else would tell that the first was killed."""
    if os.name == "posix":  # Elsewhere an orphan keeps its parent's number.
        while os.getppid() == parent:
            time.sleep(_REPORT_EVERY)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)
