"""Decoding and preprocessing images beside the model, a bounded way ahead of it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from vlbench.engine.devices import cores
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef

_MOST_WORKERS = 12


def load_images(
    refs: Sequence[ImageRef], prepare: Callable[[Any], Any], device: str, ahead: int
) -> Iterator[Any | ImageError]:
    """`prepare` of each image, in order. Threads do it, since Pillow and NumPy release the GIL."""
    from vlbench.data.images import open_image

    upload = _uploader(device) if device.startswith("cuda") else None

    def load(ref: ImageRef) -> Any:
        try:
            image = open_image(ref)
            image.info["source"] = ref
            prepared = prepare(image)
        except ImageError as error:
            return error
        return upload(prepared) if upload else prepared

    pool = ThreadPoolExecutor(min(cores(), _MOST_WORKERS), "vlbench-loader")
    try:
        waiting = (pool.submit(load, ref) for ref in refs)
        queue = deque(islice(waiting, ahead))
        while queue:
            queue.extend(islice(waiting, 1))
            yield queue.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _uploader(device: str) -> Callable[[Any], Any]:
    """Copy tensors through pinned memory on a stream of their own, while the model works on its stream."""
    import torch

    model_stream, copy_stream = torch.cuda.current_stream(device), torch.cuda.Stream(device)

    def upload(prepared: Any) -> Any:
        if not isinstance(prepared, torch.Tensor) or prepared.device.type != "cpu":
            return prepared
        with torch.cuda.device(copy_stream.device), torch.cuda.stream(copy_stream):
            copy = prepared.pin_memory().to(copy_stream.device, non_blocking=True)
        copy_stream.synchronize()
        copy.record_stream(model_stream)
        return copy

    return upload
