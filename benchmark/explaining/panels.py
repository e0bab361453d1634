"""What a task's `draw` calls to put a map on a sample's card."""

from collections.abc import Sequence

from PIL.Image import Image

from vlbench.data.images import open_image
from vlbench.drawing import Panel
from vlbench.engine.core import Engine
from vlbench.engine.inputs import reads_images
from vlbench.errors import ImageError
from vlbench.explaining.maps import PlacedMap, find_map
from vlbench.explaining.overlay import legend, overlay
from vlbench.explaining.scoring import Scorer
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.model import Model

NO_MAP = "no map: this model reads no photos"


def explained_panels(
    engine: Engine,
    ref: ImageRef,
    first: str | Sequence[str],
    second: str | Sequence[str] | None = None,
    *,
    names: tuple[str, str] = ("the true caption", "the false caption"),
    title: str = "",
    capability: type[Model] | None = None,
) -> list[Panel]:
    """The photo, and beside it the map of `first`'s score less `second`'s. A blind model has only the photo.

    A side is a caption, or the prompts of a class. `names` are the legend's words for the two sides.
    `capability` says how the scores were taken, where a wrapper has both.

        card(explained_panels(context.engine, item.images[0], "a cat", "a dog"), lines, verdict, right)
    """
    if not reads_images(engine.model):
        return [Panel(_photo_if_present(ref), f"{title} ({NO_MAP})" if title else NO_MAP)]
    photo = open_image(ref)
    scorer = Scorer(engine, capability)
    placed = find_map(scorer, photo, scorer.margin(_prompts(first), _prompts(second)))
    return [
        Panel(photo, title),
        map_panel(photo, placed, names[0], None if second is None else names[1], title),
    ]


def map_panel(photo: Image, placed: PlacedMap, first: str, second: str | None, title: str) -> Panel:
    return Panel(overlay(photo, placed), title, legend(photo, placed, first, second))


def _prompts(side: str | Sequence[str] | None) -> Sequence[str]:
    return [side] if isinstance(side, str) else side or ()


def _photo_if_present(ref: ImageRef) -> Image | None:
    try:
        return open_image(ref)
    except ImageError:
        return None
