"""The rows that every caption benchmark is read into."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar

from vlbench.errors import UserError
from vlbench.interfaces.dataset import Dataset, Item
from vlbench.tasks.captions.contests import Pair, Rule, Shape

FIRST_IS_TRUE = ((0, 0),)
"""The `matches` of one image with a true caption, and then any number of false ones."""

# By the numbers of images and captions.
_USUAL_MATCHES: dict[tuple[int, int], tuple[Pair, ...]] = {
    (1, 2): FIRST_IS_TRUE,
    (1, 3): ((0, 0), (0, 1)),
    (2, 2): ((0, 0), (1, 1)),
}


@dataclass(frozen=True, slots=True)
class CaptionRow(Item):
    """Any number of images and captions, and which of their pairs match. Rows of a dataset may differ in size.

    `matches` lists the true pairs as (index of the image, index of the caption). All others are false.

        CaptionRow("7", (photo,), ("a red cup", "a blue cup", "a red hat"), matches=((0, 0),))

    Three shapes may leave `matches` out:

    - one image, (true, false): VL-CheckList, SugarCrepe, VALSE, ARO
    - one image, (true, true, false): SugarCrepe++
    - two images, and the caption of each in the same order: Winoground
    """

    captions: tuple[str, ...]
    category: str | None = None
    matches: tuple[Pair, ...] | None = field(default=None, repr=False)
    """Kept sorted, and as None where it is what the shape means anyway, so that equal rows are equal."""

    def __post_init__(self) -> None:
        usual = _USUAL_MATCHES.get((len(self.images), len(self.captions)))
        if self.matches is not None:
            matches = self._checked(self.matches)
            object.__setattr__(self, "matches", None if matches == usual else matches)
        elif usual is None:
            raise UserError(
                f"Row {self.id} has {len(self.images)} image(s) and {len(self.captions)} caption(s), and does not "
                "say which match. If only the first caption is true, give the CaptionRow matches=((0, 0),)."
            )

    @property
    def shape(self) -> Shape:
        return _shape(len(self.images), len(self.captions), self.matches)

    def content(self) -> Iterable[str]:
        truth = () if self.matches is None else (repr(self.matches),)
        return (*Item.content(self), *self.captions, *truth)

    def _checked(self, given: Iterable[Pair]) -> tuple[Pair, ...]:
        images, captions = range(len(self.images)), range(len(self.captions))
        try:
            pairs = [(i, c) for i, c in given]
        except (TypeError, ValueError):
            pairs = []
        if not pairs or not all(i in images and c in captions and type(c) is not bool for i, c in pairs):
            raise UserError(
                f"Row {self.id}: matches={given!r:.80} must list pairs of an image's index and a caption's, "
                f"from 0. It has {len(images)} image(s) and {len(captions)} caption(s)."
            )
        matches = tuple(sorted({(int(i), int(c)) for i, c in pairs}))
        if len(matches) == len(images) * len(captions):
            raise UserError(
                f"Row {self.id}: every pair matches, so it cannot be got wrong. Add a false caption."
            )
        return matches


@dataclass(frozen=True, slots=True)
class CroppedRow(CaptionRow):
    """A row that is another one once its crop box is."""

    def content(self) -> Iterable[str]:
        return (*CaptionRow.content(self), *(repr(image.box) for image in self.images))


@dataclass(frozen=True)
class Grouping:
    """Rows that count as right only together, such as the four photos of a pair of objects."""

    name: str
    """As in `pair`, which gives the figure `pair_accuracy` and the records' `pair` and `pair_correct`."""
    groups: Mapping[str, Sequence[str]]
    """The ids of the rows of each group whose rows were all scored."""


class CaptionDataset(Dataset[CaptionRow]):
    kind = "captions"
    rule: ClassVar[Rule] = "group"
    """Which comparisons decide a row of several images, and so the headline."""

    def headline_categories(self, rows: Mapping[str, int]) -> list[str] | None:
        """The categories whose unweighted mean is the official figure, given each one's scored rows.

        None means that the official figure is the plain mean over rows.
        """
        return None

    def groupings(self, rows: Sequence[CaptionRow]) -> Sequence[Grouping]:
        """Further figures of itc, given the scored rows."""
        return ()


@cache
def _shape(images: int, captions: int, matches: tuple[Pair, ...] | None) -> Shape:
    return Shape(images, captions, frozenset(matches or _USUAL_MATCHES[images, captions]))
