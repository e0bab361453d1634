"""COLA (Ray et al., 2023), multi-object: two photos, and two captions whose attributes have changed places."""

from collections.abc import Iterable
from typing import Any

from vlbench.tasks.captions.benchmarks.published import PublishedBenchmark, as_text
from vlbench.tasks.captions.rows import CaptionRow


class Cola(PublishedBenchmark):
    version = 1
    folder = "cola"
    row_shape = "[image address, caption, image address, caption]"
    terms = "COLA (github.com/arijitray1993/COLA). MIT licence."
    rule = "image"

    def entries(self) -> Iterable[tuple[object, Any]]:
        return enumerate(self.document(list))

    def row(self, key: str, entry: Any) -> CaptionRow:
        match entry:
            case [first, one, second, other]:
                images = tuple(self.image(as_text(url).rpartition("/")[2]) for url in (first, second))
                return CaptionRow(key, images, (as_text(one), as_text(other)))
        raise TypeError
