"""The rows that every caption benchmark is read into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from vlbench.interfaces.dataset import Dataset, Item


@dataclass(frozen=True, slots=True)
class CaptionRow(Item):
    """Images and captions, in one of three shapes. All rows of a dataset have the same shape.

    - one image, (true, false): VL-CheckList, SugarCrepe, VALSE, ARO
    - one image, (true, true, false): SugarCrepe++
    - two images, and the caption of each in the same order: Winoground
    """

    captions: tuple[str, ...]
    category: str | None = None

    def content(self) -> Iterable[str]:
        return (*Item.content(self), *self.captions)


class CaptionDataset(Dataset[CaptionRow]):
    kind = "captions"

    def headline_categories(self, rows: Mapping[str, int]) -> list[str] | None:
        """The categories whose unweighted mean is the official figure, given each one's scored rows.

        None means that the official figure is the plain mean over rows.
        """
        return None
