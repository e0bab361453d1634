"""Records by category, for a task's breakdown and the report's."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

NO_CATEGORY = "(none)"
RecordT = TypeVar("RecordT", bound=Mapping[str, Any])


def aspect_of(category: str) -> str:
    """Return the first part of a category such as `Attribute/color`. A category of one part is its own aspect."""
    return category.partition("/")[0].strip() or category


def by_category(records: Iterable[RecordT], field: str = "category") -> dict[str, list[RecordT]]:
    """The records under each value of `field`, sorted by name. Empty if no record has a value.

    Records without one stand under `(none)`, so that the groups cover them all.

        by_category([{"category": "size"}, {}])  # {"(none)": [{}], "size": [{"category": "size"}]}
    """
    groups: dict[str, list[RecordT]] = {}
    for record in records:
        name = record.get(field)
        groups.setdefault(NO_CATEGORY if name in (None, "") else str(name), []).append(record)
    names = sorted(groups, key=lambda name: name.zfill(20) if name.isdecimal() else name)
    return {} if names == [NO_CATEGORY] else {name: groups[name] for name in names}


def by_aspect(records: Iterable[RecordT]) -> dict[str, list[RecordT]]:
    """Return the records under each aspect. There are none unless some category has several parts."""
    categories = by_category(records)
    aspects: dict[str, list[RecordT]] = {}
    if any("/" in category for category in categories):
        for category, own in categories.items():
            aspects.setdefault(aspect_of(category), []).extend(own)
    return aspects
