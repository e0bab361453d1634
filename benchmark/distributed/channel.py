"""Messages between ranks, over a torch.distributed group of their own.

Only small Python objects travel, so the group is Gloo's whatever the devices are. It is not the default
group, which the calling program may be using.
"""

import os
import pickle
import socket
from datetime import timedelta
from typing import Any

import cloudpickle
import torch
import torch.distributed as dist

START = timedelta(minutes=10)
PULSE = timedelta(minutes=2)
"""A process that dies is noticed at once. This is for a machine that goes silent."""
IDLE = timedelta(days=7)


class LinkError(Exception):
    """The other rank is gone."""


class Link:
    def __init__(self, store: Any, rank: int, size: int, loopback: bool = False) -> None:
        self.rank, self.size = rank, size
        names = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
        confine = loopback and bool(names) and "GLOO_SOCKET_IFNAME" not in os.environ
        if confine:
            os.environ["GLOO_SOCKET_IFNAME"] = names[0]
        try:
            self._group: Any = dist.ProcessGroupGloo(dist.PrefixStore("vlbench", store), rank, size, START)
        finally:
            if confine:
                del os.environ["GLOO_SOCKET_IFNAME"]

    @classmethod
    def of_torchrun(cls) -> "Link":
        store, rank, size = next(dist.rendezvous("env://", timeout=START))
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        return cls(dist.PrefixStore(attempt, store), rank, size)

    def send(self, peer: int, message: Any, patience: timedelta = PULSE) -> None:
        data = torch.frombuffer(bytearray(cloudpickle.dumps(message)), dtype=torch.uint8)
        for tensor in (torch.tensor([len(data)]), data):
            self._move(self._group.send, tensor, peer, patience)

    def receive(self, peer: int, patience: timedelta = PULSE) -> Any:
        length = torch.zeros(1, dtype=torch.int64)
        self._move(self._group.recv, length, peer, patience)
        data = torch.empty(int(length), dtype=torch.uint8)
        self._move(self._group.recv, data, peer, patience)
        return pickle.loads(data.numpy().tobytes())

    @staticmethod
    def _move(operation: Any, tensor: torch.Tensor, peer: int, patience: timedelta) -> None:
        try:
            operation([tensor], peer, 0).wait(patience)
        except RuntimeError as error:
            raise LinkError(str(error)) from error
