"""The two photos that the checks show. The astronaut's is smaller and narrower, so a padded batch pads it."""

import io
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image

from vlbench.engine.core import Engine
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef

T = TypeVar("T")

CAT, ASTRONAUT = "cat", "astronaut"
Photos = dict[str, ImageRef]


def write_photos(folder: Path) -> Photos:
    photos = {}
    for name, content in _png_files().items():
        (folder / f"{name}.png").write_bytes(content)
        photos[name] = ImageRef(str(folder / f"{name}.png"))
    return photos


@cache
def _png_files() -> dict[str, bytes]:
    """The photos are scikit-image's, and CC0 or in the public domain."""
    from skimage import data

    files = {}
    for name, pixels in {CAT: data.chelsea(), ASTRONAUT: data.astronaut()[::2, 60:400:2]}.items():
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "PNG", compress_level=0)
        files[name] = file.getvalue()
    return files


def run_on(
    engine: Engine, refs: Sequence[ImageRef], run: Callable[[list[Any], list[int]], Sequence[T]], method: str
) -> list[T]:
    """`Engine.map_images`, in the order of `refs`."""
    results = []
    for _, result in sorted(engine.map_images(refs, run, method), key=lambda entry: entry[0]):
        if isinstance(result, ImageError):
            raise result
        results.append(result)
    return results
