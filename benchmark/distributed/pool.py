"""The first rank's side of a sharded run. It deals the items out, and alone reads and writes results."""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from queue import SimpleQueue
from typing import Any

import cloudpickle
import torch
import torch.distributed as dist

from vlbench.config.settings import Settings
from vlbench.distributed.channel import IDLE, Link, LinkError
from vlbench.distributed.shards import Outcomes, Shard, deal
from vlbench.distributed.worker import Job, Report, with_own_device
from vlbench.engine.devices import resolve_device
from vlbench.errors import UserError
from vlbench.interfaces.dataset import Item
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Config
from vlbench.run.cell import Cell

log = logging.getLogger(__name__)

_WORKER = "from vlbench.distributed.worker import main; raise SystemExit(main())"


class Team:
    """`devices` is None under torchrun, where the ranks are given and cannot be started again."""

    def __init__(
        self, link: Link, devices: tuple[str, ...] | None = None, cleanup: ExitStack | None = None
    ) -> None:
        self.link = link
        self.broken = False
        self._devices = devices
        self._cleanup = cleanup or ExitStack()

    @classmethod
    def start(cls, devices: tuple[str, ...]) -> Team:
        """Start one process on this machine for each device after the first."""
        for device in devices:
            resolve_device(device)
        with ExitStack() as cleanup:
            path = f"{cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))}/store"
            store = dist.FileStore(path, -1)
            threads = max(1, torch.get_num_threads() // len(devices))
            cleanup.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
            environment = os.environ | {
                "PYTHONPATH": os.pathsep.join(sys.path),
                "OMP_NUM_THREADS": str(threads),
                "LOCAL_WORLD_SIZE": str(len(devices)),
            }
            processes = {}
            for rank in range(1, len(devices)):
                command = [
                    sys.executable,
                    "-c",
                    _WORKER,
                    path,
                    str(rank),
                    str(len(devices)),
                    str(os.getpid()),
                ]
                processes[rank] = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)
                cleanup.callback(processes[rank].wait)
                cleanup.callback(processes[rank].kill)
            for rank, process in processes.items():
                while not store.check([f"up {rank}"]):
                    if process.poll() is not None:
                        raise UserError(
                            f"Rank {rank} ({devices[rank]}) could not start; its own message is above."
                        )
                    time.sleep(0.05)
            return cls(Link(store, 0, len(devices), loopback=True), devices, cleanup.pop_all())

    def fits(self, devices: tuple[str, ...]) -> bool:
        return self._devices is None or (self._devices == devices and not self.broken)

    def own_config(self, config: Config) -> Config:
        if self._devices is not None:
            return config
        devices = Settings.from_config(config).devices
        if len(devices) > (started := int(os.environ.get("LOCAL_WORLD_SIZE", len(devices)))):
            log.warning("Only %d of the devices are used: torchrun's --nproc-per-node decides.", started)
        return with_own_device(config, devices, int(os.environ.get("LOCAL_RANK", 0)))

    def shard(self, cell: Cell, items: Sequence[Item], model: Model | None) -> RankShards:
        if self.broken:
            raise UserError("A rank has died. Start torchrun again; the run goes on from where it stopped.")
        return RankShards(self, cell, items, model)

    def close(self, status: int = 0) -> None:
        if self._devices is None:
            for rank in range(1, self.link.size):
                with suppress(LinkError):
                    self.link.send(rank, status)
        self._cleanup.close()


class RankShards:
    """Like a `Shard`, but scored by all the ranks. `seconds` is the slowest one's."""

    def __init__(self, team: Team, cell: Cell, items: Sequence[Item], model: Model | None) -> None:
        self.seconds = 0.0
        self._team = team
        self._dealt = deal(items, team.link.size)
        self._own = Shard(cell.task, [items[index] for index in self._dealt[0]], cell.context)
        try:
            objects = cloudpickle.dumps((cell.task, cell.dataset, model))
        except Exception as error:
            raise UserError(
                f"The objects passed to evaluate cannot be copied to the other ranks: {error}. Name them by a config."
            ) from error
        self._jobs = {
            rank: Job(
                cell.config,
                objects,
                cell.engine.fingerprint,
                [(items[i].id, *items[i].content()) for i in indices],
            )
            for rank, indices in enumerate(self._dealt)
            if rank and indices
        }
        self._inbox: SimpleQueue[tuple[int, Report]] = SimpleQueue()
        self._stop = threading.Event()

    def outcomes(self) -> Outcomes:
        working = set(self._jobs)
        for rank in working:
            threading.Thread(target=self._listen, args=(rank,), daemon=True).start()
        try:
            with closing(self._own.outcomes()) as own:
                for index, outcome in own:
                    yield self._dealt[0][index], outcome
                    while not self._inbox.empty():
                        yield from self._take(working)
            while working:
                yield from self._take(working)
            self.seconds = max(self.seconds, self._own.seconds)
        finally:
            # Each rank answers within a moment, and is then free for the next cell.
            self._stop.set()
            while working:
                rank, report = self._inbox.get()
                working -= {rank} if report.final else set()

    def _take(self, working: set[int]) -> Iterator[tuple[int, Any]]:
        rank, report = self._inbox.get()
        if report.final:
            working.remove(rank)
            self.seconds = max(self.seconds, report.seconds)
        for index, outcome in report.outcomes:
            yield self._dealt[rank][index], outcome
        if report.error is not None:
            raise UserError(f"Rank {rank} failed. {report.error}")

    def _listen(self, rank: int) -> None:
        link = self._team.link
        try:
            link.send(rank, self._jobs[rank], IDLE)
            while not (report := link.receive(rank)).final:
                self._inbox.put((rank, report))
                link.send(rank, self._stop.is_set())
        except Exception as error:
            self._team.broken = True
            cause = "It died or cannot be reached" if isinstance(error, LinkError) else repr(error)
            report = Report(
                final=True, error=f"{cause}. The same command goes on from where this run stopped."
            )
        self._inbox.put((rank, report))
