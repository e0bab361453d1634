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

from vlbench.errors import UserError

START_TIMEOUT = timedelta(minutes=10)
HEARTBEAT_TIMEOUT = timedelta(minutes=2)
"""How long a silent machine is waited for. A process that dies is noticed at once."""
IDLE_TIMEOUT = timedelta(days=7)


class ChannelError(Exception):
    """The other rank is gone."""


class Channel:
    def __init__(self, store: Any, rank: int, size: int, loopback: bool = False) -> None:
        self.rank, self.size = rank, size
        names = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
        confine = loopback and bool(names) and "GLOO_SOCKET_IFNAME" not in os.environ
        if confine:
            os.environ["GLOO_SOCKET_IFNAME"] = names[0]
        try:
            self._group: Any = dist.ProcessGroupGloo(
                dist.PrefixStore("vlbench", store), rank, size, START_TIMEOUT
            )
        finally:
            if confine:
                del os.environ["GLOO_SOCKET_IFNAME"]

    @classmethod
    def of_torchrun(cls) -> "Channel":
        """Meet the other ranks that the environment names."""
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        try:
            store, rank, size = next(dist.rendezvous("env://", timeout=START_TIMEOUT))
            return cls(dist.PrefixStore(attempt, store), rank, size)
        except (RuntimeError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            raise UserError(f"The ranks did not meet ({cause}). To run alone, set WORLD_SIZE=1.") from error

    def send(self, peer: int, message: Any, timeout: timedelta = HEARTBEAT_TIMEOUT) -> None:
        data = torch.frombuffer(bytearray(cloudpickle.dumps(message)), dtype=torch.uint8)
        for tensor in (torch.tensor([len(data)]), data):
            self._move(self._group.send, tensor, peer, timeout)

    def receive(self, peer: int, timeout: timedelta = HEARTBEAT_TIMEOUT) -> Any:
        length = torch.zeros(1, dtype=torch.int64)
        self._move(self._group.recv, length, peer, timeout)
        data = torch.empty(int(length), dtype=torch.uint8)
        self._move(self._group.recv, data, peer, timeout)
        return pickle.loads(data.numpy().tobytes())

    @staticmethod
    def _move(operation: Any, tensor: torch.Tensor, peer: int, timeout: timedelta) -> None:
        try:
            operation([tensor], peer, 0).wait(timeout)
        except RuntimeError as error:
            raise ChannelError(str(error)) from error
