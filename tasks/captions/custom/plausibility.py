"""Refusing a column that plainly holds no captions. Scoring it would give a figure that means nothing."""

import re
from collections.abc import Collection, Mapping, Sequence

from vlbench.data.tables.columns import bare
from vlbench.data.tables.grids import IMAGE_SUFFIX
from vlbench.errors import UserError

_KINDS = {
    "flags": re.compile(r"true|false|yes|no", re.IGNORECASE),
    "numbers": re.compile(r"[-+]?\.?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE),
    "names of images": re.compile(rf"[^\n]{{1,4096}}{IMAGE_SUFFIX}"),
    "ids": re.compile(
        r"[A-Za-z_-]{0,40}\d{4}[\w-]{0,60}|[A-Za-z]{1,40}[_-]\d+|(?=.*\d)[\da-fA-F-]{16,}", re.ASCII
    ),
    "web addresses": re.compile(r"https?://\S+"),
}
_SHORT_ANSWER = re.compile(r"yes|no|-?\d{1,2}|-?\d*\.\d+", re.IGNORECASE)
_ID_HEADING = re.compile(r"(?i:(^|[\W_])(id|idx|index))$|[a-z](Id|ID)$")


def check_columns(columns: Mapping[str, Sequence[str]], named: Collection[str], source: str) -> None:
    """`columns` has the texts under each heading that is read as captions. The user chose those in `named`.

    Numbers can be captions, as in a test of reading digits. They pass if all the captions are numbers, and
    the user has named one of the columns. Under the very headings `positive` and `negative`, short answers pass.
    """
    every = {text for texts in columns.values() for text in texts}
    headed_plainly = {bare(heading) for heading in columns} == {"positive", "negative"}
    if headed_plainly and all(map(_SHORT_ANSWER.fullmatch, every)) and not every <= {"0", "1", "0.0", "1.0"}:
        return
    kinds = {heading: _kind(texts) for heading, texts in columns.items() if texts}
    numbers_pass = bool(named) and set(kinds.values()) == {"numbers"}
    for heading, kind in kinds.items():
        if kind and not (numbers_pass and not _ID_HEADING.search(heading)):
            examples = ", ".join(repr(text[:40]) for text in list(dict.fromkeys(columns[heading]))[:3])
            raise UserError(
                f"{source}: the column {heading!r} holds {kind} ({examples}), not captions. "
                "Name the columns that hold them, as in dataset.columns.negative=HEADING."
            )


def _kind(texts: Sequence[str]) -> str | None:
    return next((kind for kind, pattern in _KINDS.items() if all(map(pattern.fullmatch, texts))), None)
