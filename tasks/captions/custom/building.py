"""From the entries of a user's table to rows."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache, partial
from pathlib import Path

from vlbench.data.limits import check_caption
from vlbench.data.tables.cells import text_of
from vlbench.data.tables.columns import Entry, empty_error
from vlbench.data.tables.lists import texts_of
from vlbench.data.tables.paths import locate
from vlbench.errors import UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.captions.contests import Pair
from vlbench.tasks.captions.custom import boxes
from vlbench.tasks.captions.custom.answers import Question, right_options
from vlbench.tasks.captions.custom.columns import number_of
from vlbench.tasks.captions.custom.plausibility import check_columns
from vlbench.tasks.captions.rows import CaptionRow, CroppedRow

Truth = tuple[list[str], tuple[Pair, ...]]
"""A row's captions, and its matches."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_MOST_NAMED = 20
_LIKE_MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-"}


class RowBuilder:
    """Reads one table. `notes` then says how, wherever that is not plain."""

    def __init__(self, root: Path, box_format: str | None, first_index: int | None) -> None:
        self.notes: list[str] = []
        self._box_format, self._first_index = box_format, first_index
        self._locate = cache(partial(locate, root))
        self._size_of = cache(boxes.size_of)
        self._ref = cache(partial(ImageRef, upright=True))
        self._columns: dict[str, list[str]] = {}

    def rows(self, entries: Sequence[Entry], named: Collection[str], source: str) -> list[CaptionRow]:
        """`named` has the columns of captions that the user chose."""
        for name in ("positive2", "id"):
            if any(entry.text(name) for entry in entries):
                for entry in (entry for entry in entries if not entry.text(name)):
                    raise UserError(f"{entry.place}: '{name}' is empty, but other rows have one. Fill it in.")
        truths = self._truths(entries)
        check_columns(self._columns, named, source)
        rows: dict[str, CaptionRow] = {}
        for index, (entry, (captions, matches)) in enumerate(zip(entries, truths, strict=True)):
            key = entry.text("id") or str(index)
            if key in rows:
                raise UserError(
                    f"{entry.place}: the id {key!r} is used twice. Make the ids unique, or rename the column."
                )
            images, category = self._images(entry), _plain(entry.text("category")) or None
            kind = CroppedRow if images[0].box else CaptionRow
            rows[key] = kind(key, images, tuple(captions), category, matches)
        self._note_columns(entries)
        doubtful = [
            text for texts in self._columns.values() for text in texts if text.lower() in _LIKE_MISSING
        ]
        if doubtful:
            self.notes.append(
                f"Cells that read {_listed(doubtful)} were scored as captions: {len(doubtful):,}. "
                "Where a row has no such caption, leave the cell blank."
            )
        return list(rows.values())

    def _truths(self, entries: Sequence[Entry]) -> list[Truth]:
        with_options = [entry for entry in entries if "options" in entry.layout.positions]
        if 0 < len(with_options) < len(entries):
            raise UserError(
                f"{with_options[0].place} has options, and other rows have none. Write all rows in one way."
            )
        return self._from_options(entries) if with_options else list(map(self._from_captions, entries))

    def _from_captions(self, entry: Entry) -> Truth:
        true = self._captions(entry, "positive")
        if not all(true):
            raise empty_error("positive", entry.place)
        if "negative" not in entry.layout.positions:
            return true, tuple((index, index) for index in range(len(true)))
        true += filter(None, self._captions(entry, "positive2"))
        if not (false := list(filter(None, self._captions(entry, "negative")))):
            raise empty_error("negative", entry.place)
        return true + false, tuple((0, index) for index in range(len(true)))

    def _from_options(self, entries: Sequence[Entry]) -> list[Truth]:
        questions = [
            Question(entry.place, self._captions(entry, "options"), _plain(entry.text("answer")))
            for entry in entries
        ]
        for each in questions:
            if not each.answer:
                raise empty_error("answer", each.place)
            if sum(map(bool, each.options)) < 2:
                raise UserError(f"{each.place} has fewer than two options. Add one, or remove the row.")
        layout = entries[0].layout
        indices, how = right_options(
            questions, number_of(layout.headings_of("options")[0]), self._first_index
        )
        self.notes.append(f"The column {layout.headings_of('answer')[0]!r} was read as {how}.")
        return [
            (list(filter(None, each.options)), ((0, sum(map(bool, each.options[:index]))),))
            for each, index in zip(questions, indices, strict=True)
        ]

    def _captions(self, entry: Entry, name: str) -> list[str]:
        """The texts in the columns of `name`, with "" for a blank one."""
        captions = []
        cells = entry.cells_of(name)
        for heading, cell in zip(entry.layout.headings_of(name), cells, strict=True):
            texts = texts_of(cell, name, entry.place) or [""]
            if name != "negative" and (name != "options" or len(cells) > 1):
                text_of(tuple(texts), name, entry.place)  # Refuses a list of several.
            captions += [_caption(text, entry.place) for text in texts]
            self._columns.setdefault(heading, []).extend(filter(None, texts))
        return captions

    def _images(self, entry: Entry) -> tuple[ImageRef, ...]:
        paths = [text_of(cell, "image", entry.place) for cell in entry.cells_of("image")]
        if not all(paths):
            raise empty_error("image", entry.place)
        if any(re.match("https?://", path) for path in paths):
            raise UserError(
                f"{entry.place}: the image is a web address. Download it, and give the file's path."
            )
        box = None
        if headings := entry.layout.headings_of("box"):
            box = boxes.box_of(entry, boxes.format_of(headings, self._box_format, entry.place))
        if box and len(paths) > 1:
            raise UserError(
                f"{entry.place} has one box for {len(paths)} images. Crop them, and remove the box."
            )
        images = tuple(self._ref(self._locate(path), box) for path in paths)
        if box:
            boxes.check_inside(images[0], self._size_of(images[0].path), entry.place)
        return images

    def _note_columns(self, entries: Sequence[Entry]) -> None:
        layouts = list(dict.fromkeys(entry.layout for entry in entries))
        for name, words in {"negative": "false captions", "box": "the crop box", "image": "images"}.items():
            headings = [heading for layout in layouts for heading in layout.headings_of(name)]
            if (name == "box" and headings) or any(len(layout.headings_of(name)) > 1 for layout in layouts):
                self.notes.append(f"Columns read as {words}: {_listed(headings)}.")
        if unused := [heading for layout in layouts for heading in layout.unused()]:
            crop = " To crop to a box, add dataset.box_format=." if {"box", "bbox"} & set(unused) else ""
            self.notes.append(f"Columns that were not used: {_listed(unused)}.{crop}")


def _listed(headings: Sequence[str]) -> str:
    names = [repr(heading[:40]) for heading in dict.fromkeys(headings)]
    more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _caption(text: str, place: str) -> str:
    check_caption(text, place)
    if not text.isascii() and _SURROGATE.search(text):
        raise UserError(f"{place}: a caption holds half of a character (a lone surrogate). Type it again.")
    return _plain(text)


def _plain(text: str) -> str:
    """Text that looks the same is the same, whether it was typed on a Mac or copied from a web page."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")
