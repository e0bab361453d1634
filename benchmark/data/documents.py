"""Reading text and JSON files in the encodings that people save them in."""

import codecs
import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

from vlbench.data.limits import check_file, check_nesting, too_deep
from vlbench.errors import UserError
from vlbench.notes import note

_WIDE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# Any bytes make Windows-1252 text. Western text has few accented letters in a row, and no UTF-8 within it.
_NOT_WESTERN = re.compile(rb"[^\x00-\x7f\x85\x91-\x97\xa0]{3}|[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel: "CSV UTF-8").'


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """The text of a file, with `\\n` for every kind of line end.

    Without `encoding`, it may be UTF-8, UTF-16 or UTF-32. Western text in Windows-1252 is read with a note.
    """
    try:
        check_file(path)
        raw = Path(path).read_bytes()
    except FileNotFoundError as error:
        raise UserError(f"The file {path} does not exist. Check the path.") from error
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path}: {reason}. Check the path and its permissions.") from error
    text = _decode(raw, path, encoding).lstrip("\ufeff")
    if "\0" in text:
        raise UserError(f"{path} is not a text file. {_SAVE_AS_UTF8}")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_json(path: str | Path) -> Any:
    return parse_json(read_text(path), path)


def read_json_lines(path: str | Path) -> list[tuple[int, Any]]:
    """(line number, value) for each line that is not blank."""
    # Not splitlines(), which also cuts at characters that a JSON string may hold.
    lines = enumerate(read_text(path).split("\n"), 1)
    return [(number, parse_json(line, path, number)) for number, line in lines if line.strip()]


def parse_json(text: str, path: str | Path, line: int | None = None, *, numbers_as_text: bool = False) -> Any:
    """Parse the whole of `path`, or one `line` of it. A key that an object repeats is an error."""
    place = str(path) if line is None else f"{path}, line {line}"
    if not text or text.isspace():
        raise UserError(f"{place} is empty. Give a file with JSON in it.")
    try:
        value = (_TEXT_DECODER if numbers_as_text else _DECODER).decode(text)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {line or error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "Correct it there."
        ) from error
    except RecursionError as error:
        raise too_deep(place) from error
    except _RepeatedKeyError as error:
        raise UserError(
            f"{place}: the key {error.args[0][:80]!r} appears twice in one object. Rename or remove one."
        ) from error
    except ValueError as error:
        raise UserError(f"{place} holds a number with thousands of digits. Put it in quotes.") from error
    check_nesting(value, place)
    return value


def _decode(raw: bytes, path: str | Path, encoding: str | None) -> str:
    # charset-normalizer alone takes some short UTF-8 and GBK files for UTF-16, which text has only with these.
    wide = not encoding and (b"\0" in raw or raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)))
    try:
        if not wide:
            return raw.decode(encoding or "utf-8")
    except LookupError as error:
        raise UserError(f"Unknown encoding '{encoding}'. Give one such as utf-8, cp1251 or gbk.") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        if encoding or _NOT_WESTERN.search(raw):
            fault = (
                f"not valid {encoding.upper()}" if encoding else "not UTF-8, and its encoding cannot be told"
            )
            raise UserError(f"{path}, line {line}: the text is {fault}. {_SAVE_AS_UTF8}") from None

    from charset_normalizer import from_bytes

    match = from_bytes(raw, cp_isolation=_WIDE if wide else ["cp1252"], threshold=math.inf).best()
    if match is None:
        raise UserError(f"{path} is not a text file, or is not valid UTF-16 or Windows-1252. {_SAVE_AS_UTF8}")
    if not wide:
        example = str(match).split("\n")[line - 1].strip()[:100]
        note(f"{path} is not UTF-8, so it is read as Windows-1252. Line {line}: {example!r}")
    return str(match)


class _RepeatedKeyError(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _RepeatedKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
_TEXT_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=str, parse_float=str)
