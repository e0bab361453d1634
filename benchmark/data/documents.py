"""Reading text and JSON files in the encodings that people save them in."""

import codecs
import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from vlbench.data.limits import check_file, check_nesting, too_deep
from vlbench.errors import UserError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Western text has few accented letters in a row; Cyrillic, Greek or Chinese has nothing else.
_OTHER_SCRIPT = re.compile(rb"[^\x00-\x7f\x85\x91-\x97\xa0]{3}|[\x81\x8d\x8f\x90\x9d]")
_UTF8_SEQUENCE = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel: "CSV UTF-8").'


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """The text of a file, with `\\n` for every kind of line end.

    Without `encoding`, it may be UTF-8, UTF-16 or UTF-32. Western text in Windows-1252 is read with a notice.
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
    declared = encoding or _unicode_encoding(raw)
    try:
        return raw.decode(declared or "utf-8")
    except LookupError as error:
        raise UserError(f"Unknown encoding '{encoding}'. Give one such as utf-8, cp1251 or gbk.") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
    if declared:
        raise UserError(f"{path}, line {line}: the text is not valid {declared.upper()}. {_SAVE_AS_UTF8}")
    if b"\0" in raw:
        raise UserError(f"{path} is not a text file. {_SAVE_AS_UTF8}")
    if _OTHER_SCRIPT.search(raw) or _UTF8_SEQUENCE.search(raw):
        raise UserError(
            f"{path}, line {line}: the text is not UTF-8, and its encoding cannot be told. {_SAVE_AS_UTF8}"
        )
    text = raw.decode("cp1252")
    example = text.split("\n")[line - 1].strip()[:100]
    print(f"{path} is not UTF-8, so it is read as Windows-1252. Line {line}: {example!r}", file=sys.stderr)
    return text


def _unicode_encoding(raw: bytes) -> str | None:
    """By the byte-order mark, or by the zero byte that UTF-16 puts beside each ASCII character."""
    for mark, encoding in _MARKS.items():
        if raw.startswith(mark):
            return encoding
    even, odd = raw[0:4096:2], raw[1:4096:2]
    if odd.count(0) > len(odd) / 8 + 4 * even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 8 + 4 * odd.count(0):
        return "utf-16-be"
    return None


class _RepeatedKeyError(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _RepeatedKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
_TEXT_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=str, parse_float=str)
