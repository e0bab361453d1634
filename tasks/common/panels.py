"""A photo on a sample image."""

from vlbench.data.images import open_image
from vlbench.drawing import Panel
from vlbench.engine.matching import reads_images
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Model


def photo_panel(ref: ImageRef, model: Model, title: str = "") -> Panel:
    """A blind model runs without the photos, so they may be absent."""
    try:
        return Panel(open_image(ref), title)
    except ImageError:
        if reads_images(model):
            raise
        return Panel(None, title)
