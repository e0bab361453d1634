"""A user's own table of images and captions."""

import os
import re
import unicodedata
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from vlbench.data.limits import check_caption
from vlbench.data.tables import ColumnError, SheetError, read_table
from vlbench.errors import UserError, unknown_name
from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.captions.rows import CaptionDataset, CaptionRow

_SYNONYMS = {
    "image": """img photo picture file filename path filepath image_path img_path image_file image_filename
        image_name images""",
    "positive": """pos caption text true correct positive_caption pos_caption true_caption correct_caption
        positive_text pos_text pos_txt""",
    "negative": """neg foil false incorrect wrong hard_negative negative_caption neg_caption false_caption
        incorrect_caption wrong_caption foil_caption negative_text neg_text neg_txt""",
    "positive2": "caption2",
    "category": "type group subset tag",
    "id": "",
}
COLUMNS = {name: synonyms.split() for name, synonyms in _SYNONYMS.items()}
_OPTIONAL = ("positive2", "category", "id")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Custom(CaptionDataset):
    def __init__(
        self,
        path: str | Path | None = None,
        name: str | None = None,
        image_root: str | Path | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        columns: Mapping[str, str | None] | None = None,
    ) -> None:
        if not path:
            raise UserError("dataset=custom needs your file. Add dataset.path=pairs.csv.")
        # The command line turns a value such as 2024 into a number.
        self._path = Path(str(path)).expanduser().absolute()
        self.name = self._path.stem if name is None else str(name)
        self._root = (
            self._path.parent if image_root is None else Path(str(image_root)).expanduser().absolute()
        )
        self._encoding = None if encoding is None else str(encoding)
        self._sheet = None if sheet is None else str(sheet)
        self._headings = {key: str(value) for key, value in (columns or {}).items() if value is not None}
        for key in self._headings.keys() - COLUMNS.keys():
            raise unknown_name("key of dataset.columns", key, COLUMNS)

    def items(self) -> list[CaptionRow]:
        table = self._read()
        used = {name for name in _OPTIONAL if any(cells[name] for _, cells in table)}
        caption_columns = ["positive", *used & {"positive2"}, "negative"]
        images = cache(partial(_images, self._root))
        rows: dict[str, CaptionRow] = {}
        for index, (place, cells) in enumerate(table):
            for name in ("positive2", "id"):
                if name in used and not cells[name]:
                    raise UserError(f"{place}: '{name}' is empty, but other rows have one. Fill it in.")
            if re.match("https?://", cells["image"]):
                raise UserError(
                    f"{place}: the image is a web address. Download it, and give the file's path."
                )
            key = cells["id"] or str(index)
            if key in rows:
                raise UserError(
                    f"{place}: the id {key!r} is used twice. Make the ids unique, or rename the column."
                )
            captions = tuple(_caption(cells[name], place) for name in caption_columns)
            rows[key] = CaptionRow(key, images(cells["image"]), captions, _plain(cells["category"]) or None)
        return list(rows.values())

    def remedy(self) -> str:
        return (
            f"The paths in {self._path.name} start from {self._root}. "
            "Correct them, or give another folder with dataset.image_root=FOLDER."
        )

    def describe(self) -> dict[str, Any]:
        return {"benchmark": "custom"}

    def _read(self) -> list[tuple[str, dict[str, str]]]:
        try:
            return read_table(
                self._path,
                COLUMNS,
                _OPTIONAL,
                headings=self._headings,
                encoding=self._encoding,
                sheet=self._sheet,
                unpack=_from_vl_checklist,
            )
        except ColumnError as error:
            raise UserError(f"{error} Or choose one, as in dataset.columns.positive=HEADING.") from error
        except SheetError as error:
            raise UserError(f"{error} Or choose one with dataset.sheet=NAME.") from error


def _from_vl_checklist(entry: Any) -> Any:
    """Its rows are `[image, {"POS": [...], "NEG": [...]}]`. Only a list's first caption is scored."""
    if not (isinstance(entry, list) and len(entry) == 2 and isinstance(entry[1], dict)):
        return entry
    firsts = {key: value[:1] if isinstance(value, list) else value for key, value in entry[1].items()}
    return firsts | {"image": entry[0]}


def _caption(text: str, place: str) -> str:
    check_caption(text, place)
    if not text.isascii() and _SURROGATE.search(text):
        raise UserError(f"{place}: a caption holds half of a character (a lone surrogate). Type it again.")
    return _plain(text)


def _plain(text: str) -> str:
    """Text that looks the same is the same, whether it was typed on a Mac or copied from a web page."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _images(root: Path, written: str) -> tuple[ImageRef]:
    """The file as it is written if that exists, or else as Windows or macOS would have found it."""
    slashed = written.replace("\\", "/")
    spellings = [written, slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    paths = [str(root / os.path.expanduser(each)) for each in dict.fromkeys(spellings)]  # noqa: PTH111
    if len(paths) > 1:
        paths = [*filter(os.path.exists, paths), str(root / slashed)]
    return (ImageRef(paths[0], upright=True),)
