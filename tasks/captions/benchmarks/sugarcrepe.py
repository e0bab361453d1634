"""SugarCrepe (Hsieh et al., 2023), and SugarCrepe++ (Dumpala et al., 2024) with its second true caption."""

from collections.abc import Iterable
from typing import Any

from vlbench.tasks.captions.benchmarks.published import PublishedBenchmark, texts
from vlbench.tasks.captions.rows import CaptionRow


class SugarCrepe(PublishedBenchmark):
    version = 1
    folder = "sugarcrepe"
    row_shape = "an object with filename, caption and negative_caption"
    terms = "SugarCrepe (github.com/RAIVNLab/sugar-crepe). MIT licence."

    def entries(self) -> Iterable[tuple[object, Any]]:
        return self.document(dict).items()

    def row(self, key: str, entry: Any) -> CaptionRow:
        return CaptionRow(key, (self.image(entry["filename"]),), texts(entry, "caption", "negative_caption"))


class SugarCrepePlusPlus(PublishedBenchmark):
    version = 1
    folder = "sugarcrepe_pp"
    row_shape = "an object with id, filename, caption, caption2 and negative_caption"
    terms = "SugarCrepe++ (github.com/Sri-Harsha/scpp). CC BY 4.0."

    def entries(self) -> Iterable[tuple[object, Any]]:
        return enumerate(self.document(list))

    def row(self, key: str, entry: Any) -> CaptionRow:
        captions = texts(entry, "caption", "caption2", "negative_caption")
        return CaptionRow(str(entry["id"]), (self.image(entry["filename"]),), captions)
