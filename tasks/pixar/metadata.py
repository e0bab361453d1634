"""A tampered image's metadata: which objects were edited, and how."""

from dataclasses import dataclass
from typing import Any

from vlbench.data.documents import read_json
from vlbench.errors import UserError
from vlbench.interfaces.detector import OBJECTS


@dataclass(frozen=True)
class Metadata:
    objects: tuple[int, ...] = ()
    description: str = ""
    """The text that a detector's description is compared with."""
    has_unknown_object: bool = False
    """The authors pass over such a class, and so do we."""


def read_metadata(path: str | None) -> Metadata:
    if path is None:
        return Metadata()
    record = read_json(path)
    if (
        not isinstance(record, dict)
        or not record.keys() & {"cls", "text"}
        or not isinstance(record.get("cls"), list | None)
        or not isinstance(record.get("text"), str | None)
    ):
        raise UserError(f'{path} is not of the form {{"cls": ["cat"], "text": "..."}}. Correct it.')
    indices = [_index_of(name) for name in record.get("cls") or ()]
    text = (record.get("text") or "").strip()
    return Metadata(
        objects=tuple(sorted({index for index in indices if index is not None})),
        description=f"This image is tampered. {text}" if text else "",
        has_unknown_object=None in indices,
    )


def _index_of(name: Any) -> int | None:
    if type(name) is int and 0 <= name < len(OBJECTS):
        return name
    return OBJECTS.index(name) if name in OBJECTS else None
