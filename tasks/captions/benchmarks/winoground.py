"""Winoground (Thrush et al., 2022): two images, and two captions with the same words in another order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from vlbench.data.documents import read_json_lines
from vlbench.data.fetch.hub import gated_steps
from vlbench.interfaces.dataset import Source
from vlbench.tasks.captions.benchmarks.published import PublishedBenchmark, as_text, texts
from vlbench.tasks.captions.rows import CaptionRow


class Winoground(PublishedBenchmark):
    version = 1
    folder = "winoground"
    row_shape = "an object with id, image_0, image_1, caption_0 and caption_1"
    terms = "Winoground (huggingface.co/datasets/facebook/winoground). For research, under the terms there."

    def entries(self) -> Iterable[tuple[object, Any]]:
        return ((f"on line {number}", entry) for number, entry in read_json_lines(self.file))

    def row(self, key: str, entry: Any) -> CaptionRow:
        images = tuple(self.image(f"{name}.png") for name in texts(entry, "image_0", "image_1"))
        tag = entry.get("collapsed_tag")
        category = None if tag is None else as_text(tag)
        return CaptionRow(str(entry["id"]), images, texts(entry, "caption_0", "caption_1"), category)

    def sources(self) -> Sequence[Source]:
        return [
            replace(source, gated=True, steps=gated_steps("facebook/winoground"))
            for source in super().sources()
        ]
