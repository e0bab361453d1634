"""What the readers of a user's own data share: their options, and tables of an image and an answer."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from vlbench.data.tables import ColumnError, SheetError, read_entries
from vlbench.data.tables.cells import Cell, is_blank
from vlbench.data.tables.columns import Columns, Entry, Layout, bare, empty_error
from vlbench.data.tables.lists import texts_of
from vlbench.data.tables.paths import locate
from vlbench.errors import UserError, unknown_name
from vlbench.interfaces.dataset import ImageRef

IMAGE_HEADINGS = """img photo picture file filename path filepath image_path img_path image_file image_filename
    image_name images""".split()  # noqa: SIM905
SPLITS = ("train", "training", "test", "testing", "val", "valid", "validation", "dev")

Row = tuple[str, ImageRef, list[str]]
"""The place for messages, the image, and its labels or captions."""


def flag(option: str, value: Any) -> bool:
    """A suite's file gives it as text."""
    if str(value).lower() not in ("true", "false"):
        raise UserError(f"dataset.{option} is {value!r}. Give true or false.")
    return str(value).lower() == "true"


def plain(text: str) -> str:
    """With accents composed and no-break spaces as spaces. Some tokenizers would tell the forms apart."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


class _Columns(Columns):
    def locate(self, headings: Sequence[Cell], place: str) -> Layout:
        """Hub datasets often keep a `filename` or `path` beside the `image` itself."""
        if "image" in headings and "image" not in self._chosen:
            others = set(map(bare, IMAGE_HEADINGS)) - set(map(bare, self._chosen.values()))
            headings = ["" if bare(heading) in others else heading for heading in headings]
        return super().locate(headings, place)


class OwnFiles:
    """`answer` names the table's second column, `synonyms` its other headings, and `further` more such columns."""

    def __init__(
        self,
        answer: str,
        synonyms: Sequence[str],
        path: str | Path,
        image_root: str | Path | None,
        split: str | None,
        upright: bool | None,
        encoding: str | None,
        sheet: str | None,
        columns: Mapping[str, str | None] | None,
        further: Sequence[str] = (),
    ) -> None:
        # The command line turns a value such as 2024 into a number.
        self.path = Path(str(path)).expanduser().absolute()
        is_folder = self.path.is_dir()
        self.name = self.path.resolve().name if is_folder else self.path.stem
        self.root = self.path if is_folder else self.path.parent
        if image_root is not None:
            self.root = Path(str(image_root)).expanduser().absolute()
        self.split, self.encoding, self._sheet = (
            None if value is None else str(value) for value in (split, encoding, sheet)
        )
        self.upright = None if upright is None else flag("upright", upright)
        self._answer, self._further, self._optional = answer, further, ["split", *further]
        self._columns = {"image": IMAGE_HEADINGS, answer: synonyms} | dict.fromkeys(self._optional, ())
        self._headings = {key: str(value) for key, value in (columns or {}).items() if value is not None}
        for key in self._headings.keys() - self._columns.keys():
            raise unknown_name("key of dataset.columns", key, self._columns)
        self._split_read: str | None = None
        self._other_splits: list[str] = []

    def image(self, written: Any, place: str) -> ImageRef:
        if not isinstance(written, str) or not written.strip():
            raise UserError(f"{place}: the image is {written!r:.80}. Give the path of its file.")
        if re.match("https?://", written):
            raise UserError(f"{place}: the image is a web address. Download it, and give the file's path.")
        return ImageRef(locate(self.root, written), upright=self.upright is not False)

    def remedy(self) -> str:
        return (
            f"The paths in {self.path.name} start from {self.root}. "
            "Correct them, or give another folder with dataset.image_root=FOLDER."
        )

    def notes(self) -> list[str]:
        if not self._other_splits:
            return []
        others = ", ".join(map(repr, self._other_splits[:10]))
        return [f"Only the split {self._split_read!r} is read. dataset.split chooses another: {others}."]

    def describe(self) -> dict[str, str]:
        return {"split": self._split_read} if self._split_read else {}

    def in_split(self, splits: Sequence[str]) -> list[bool]:
        """Which rows to read, given each one's split: all if they have one split, and else `test`."""
        found = sorted(set(splits))
        if not any(found):
            if self.split and self._split_read is None and found:
                raise UserError(
                    f"dataset.split is {self.split!r}, but {self.path} names no splits. Leave it out."
                )
            return [True] * len(splits)
        wanted = self.split or (found[0] if len(found) == 1 else "test")
        if wanted not in found:
            raise UserError(
                f"{self.path} has no split {wanted!r}. Set dataset.split to one of: {', '.join(found[:10])}."
            )
        self._split_read = wanted
        self._other_splits = [split for split in found if split != wanted] or self._other_splits
        return [split == wanted for split in splits]

    def table(self, files: Sequence[Path]) -> list[Row]:
        """The rows of CSV, TSV, JSON, JSON Lines, xlsx or Parquet files."""
        if self.path.suffix.lower() == ".tar":
            raise UserError(
                f"{self.path} is a tar file. For a webdataset give its folder; otherwise unpack it."
            )
        wanted = _Columns(self._columns, self._optional, self._headings)
        try:
            entries = [
                entry
                for file in files
                for entry in read_entries(file, wanted, encoding=self.encoding, sheet=self._sheet)
            ]
        except ColumnError as error:
            raise UserError(
                f"{error} Or choose with dataset.columns.image=HEADING or dataset.columns.{self._answer}=HEADING."
            ) from error
        except SheetError as error:
            raise UserError(f"{error} Or choose one with dataset.sheet=NAME.") from error
        return list(
            map(self._row, compress(entries, self.in_split([entry.text("split") for entry in entries])))
        )

    def parquet_files(self) -> list[Path]:
        """The file, or the split's files in a folder that is laid out as on the hub. Empty if it is neither."""
        if not self.path.is_dir():
            return [self.path] if self.path.suffix.lower() in (".parquet", ".pq") else []
        files = sorted(file for depth in ("", "*/", "*/*/") for file in self.path.glob(f"{depth}*.parquet"))
        by_split: dict[str, list[Path]] = {}
        for file in files:
            words = re.split(r"[\W_]+", file.relative_to(self.path).as_posix())
            split = next((word for word in words if word in (self.split, *SPLITS)), "")
            by_split.setdefault(split, []).append(file)
        chosen = self.in_split(list(by_split))
        files = [file for group in compress(by_split.values(), chosen) for file in group]
        if len(folders := sorted({str(file.parent) for file in files})) > 1:
            raise UserError(
                f"Both {folders[0]} and {folders[1]} hold Parquet files. Give one as dataset.path."
            )
        return files

    def parquet_class_names(self, file: Path) -> list[str] | None:
        """The names of the labels, which the `datasets` library keeps in a file's metadata."""
        from pyarrow import parquet

        schema = parquet.read_schema(file)
        layout = _Columns(self._columns, self._optional, self._headings).locate(schema.names, str(file))
        (heading,) = layout.headings_of(self._answer)
        try:
            names = json.loads(schema.metadata[b"huggingface"])["info"]["features"][heading]["names"]
        except (LookupError, TypeError, ValueError):
            return None
        return [str(name) for name in names]

    def _row(self, entry: Entry) -> Row:
        cells = entry.cells_of(self._answer)
        cells += [cell for name in self._further for cell in entry.cells_of(name) if not is_blank(cell)]
        answers = [text for cell in cells for text in texts_of(cell, self._answer, entry.place)]
        if not (answers and all(answers)):
            raise empty_error(self._answer, entry.place)
        return entry.place, self.image(entry.text("image"), entry.place), answers
