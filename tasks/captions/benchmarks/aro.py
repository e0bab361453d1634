"""ARO (Yuksekgonul et al., 2023): relations and attributes in crops of Visual Genome photos."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any, ClassVar

from vlbench.interfaces.dataset import ImageRef, Source
from vlbench.tasks.captions.benchmarks.published import PublishedBenchmark, as_text, texts
from vlbench.tasks.captions.rows import CaptionRow

_FIELDS = "an object with image_path, bbox_x, bbox_y, bbox_w, bbox_h, true_caption, false_caption"
_ROWS_OF_A_COUNTED_PAIR = 25


class _Aro(PublishedBenchmark):
    folder = "aro"
    terms = "ARO (github.com/mertyg/vision-language-models-are-bows). MIT licence."
    drive_id: ClassVar[str]

    def entries(self) -> Iterable[tuple[object, Any]]:
        return enumerate(self.document(list))

    def sources(self) -> Sequence[Source]:
        annotations, photos = super().sources()
        steps = f"Download https://drive.google.com/uc?id={self.drive_id} and save it as {self.file}."
        return replace(annotations, steps=steps), photos

    def _cropped_row(self, key: str, entry: Any, category: str) -> CaptionRow:
        x, y, width, height = (entry[f"bbox_{part}"] for part in "xywh")
        # Pillow rounds the corners like this when the authors' code crops.
        box = round(x), round(y), round(x + width), round(y + height)
        image = ImageRef(self.image(entry["image_path"]).path, box)
        return CaptionRow(key, (image,), texts(entry, "true_caption", "false_caption"), category)


class AroRelation(_Aro):
    row_shape = f"{_FIELDS} and relation_name"
    drive_id = "1kX2iCHEv0CADL8dSO1nMdW-V0NqIAiP3"

    def row(self, key: str, entry: Any) -> CaptionRow:
        return self._cropped_row(key, entry, as_text(entry["relation_name"]))

    def headline_categories(self, rows: Mapping[str, int]) -> list[str]:
        """All relations but those that the authors leave out of their figure."""
        listing = files("vlbench.tasks.captions.benchmarks") / "aro_left_out.txt"
        return sorted(set(rows) - set(listing.read_text(encoding="utf-8").splitlines()))


class AroAttribution(_Aro):
    row_shape = f"{_FIELDS} and two attributes"
    drive_id = "13tWvOrNOLHxl3Rm9cR3geAdHx2qR3-Tw"

    def row(self, key: str, entry: Any) -> CaptionRow:
        match entry["attributes"]:
            case [str(first), str(second)]:
                return self._cropped_row(key, entry, f"{first}_{second}")
        raise TypeError

    def headline_categories(self, rows: Mapping[str, int]) -> list[str]:
        return sorted(pair for pair, count in rows.items() if count >= _ROWS_OF_A_COUNTED_PAIR)
