"""ColorSwap (Burapacheep et al., 2024): two images, and two captions whose colour words have changed places."""

from typing import Any

from vlbench.tasks.captions.benchmarks.hub import ParquetBenchmark
from vlbench.tasks.captions.benchmarks.published import texts
from vlbench.tasks.captions.rows import CaptionRow


class ColorSwap(ParquetBenchmark):
    version = 1
    row_shape = "a row with id, image_1, image_2, caption_1 and caption_2"
    terms = "ColorSwap (github.com/Top34051/colorswap). MIT licence."
    gated = True

    def row(self, key: str, entry: Any) -> CaptionRow:
        images = self.embedded(entry["image_1"]), self.embedded(entry["image_2"])
        return CaptionRow(str(entry["id"]), images, texts(entry, "caption_1", "caption_2"))
