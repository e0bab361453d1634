"""Matching the labels that the data has to the classes that the user names.

Labels are matched by id or by name. They are paired by position only where neither fits. A note shows the pairs,
unless every label is its class's name.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from vlbench.errors import UserError, unknown_name
from vlbench.tasks.classification import imagenet
from vlbench.tasks.classification.class_lists import (
    HOW_TO_NAME,
    NUMBER,
    USE_IDS,
    ClassList,
    Naming,
    is_id,
    label_of,
    loosely,
    split_ids,
)

_MOST_PAIRS_SHOWN = 30
_LEADING_ID = re.compile(r"^(\d+|n\d{8})[\W_]+")


@dataclass(frozen=True)
class Classes:
    indices: list[int]
    """The class of each image."""
    names: tuple[str, ...]
    notes: list[str]
    declared: bool
    """Whether the data brought its own class names."""
    from_wnids: bool
    """Whether the data calls its classes by ImageNet's ids."""


@dataclass(frozen=True)
class _Match:
    """A list of classes, and the index in it of each label. None stands for a label that has no class."""

    classes: ClassList
    indices: Sequence[int | None]
    how: str


def number_classes(
    labels: Sequence[tuple[str, str]],
    naming: Naming,
    declared: Sequence[str] | None = None,
    *,
    folders: bool = False,
) -> Classes:
    """Give each image a class, and each class a name.

    Args:
        labels: The place of each image, for messages, and its label as written.
        naming: The user's `dataset.classes`.
        declared: The names that come with the data. Numbered labels count into them from 0.
        folders: Whether the labels are the names of folders, and so are all the classes.
    """
    written = list(map(cache(label_of), (label for _, label in labels)))
    own = sorted(set(written)) if declared is None else list(map(label_of, declared))
    if isinstance(naming, dict) and declared is None and all(map(is_id, naming)) and naming.keys() - set(own):
        # A mapping with ids that are no labels may be a list of all the classes, as a model's id2label is.
        listed = ClassList("dataset.classes", list(naming.values()), [list(naming)])
        naming = listed if _by_id(own, listed) or _by_name(own, listed) else naming
    match = None
    if declared is not None:
        by_name = not any(map(NUMBER.fullmatch, written)) and len(set(own)) == len(own)
        index_of = {own[index] if by_name else str(index): index for index in range(len(own))}
        if isinstance(naming, ClassList):
            match = _match_declared(own, naming)
            names = [match.classes.names[index or 0] for index in match.indices]
        else:
            names = _renamed_declared(own, naming or {})
    elif isinstance(naming, ClassList):
        match = _match_labels(own, naming, folders)
        index_of = {
            label: index for label, index in zip(own, match.indices, strict=True) if index is not None
        }
        names = list(match.classes.names)
    else:
        own.sort(key=lambda key: (int(key), "") if NUMBER.fullmatch(key) and key[0] != "-" else (-1, key))
        index_of, names = {label: index for index, label in enumerate(own)}, _renamed(own, naming or {})
    for (place, _), label in zip(labels, written, strict=True):
        if label not in index_of:
            shown = ", ".join(names if len(names) <= 8 else [*names[:3], "…", names[-1]])
            raise UserError(
                f"{place}: the label {label!r:.80} is outside the {len(names):,} classes ({shown}). "
                "Correct the label, or dataset.classes. Numbered labels count into a list from 0."
            )
    return Classes(
        indices=[index_of[label] for label in written],
        names=tuple(_wnids_named(names)),
        notes=_notes(own, match) if match else [],
        declared=declared is not None,
        from_wnids=all(map(imagenet.WNID.fullmatch, own)),
    )


def _match_labels(labels: list[str], given: ClassList, folders: bool) -> _Match:
    """Match the distinct labels of the data, in their sorted order, to a list of all the classes."""
    classes = split_ids(given, labels)
    keys = list(map(label_of, classes.names))
    if not classes.ids and set(labels) <= set(keys) and len(set(keys)) < len(keys):
        raise UserError(f"{classes.place} has a name twice, so a label cannot say which class it means.")
    if match := _by_id(labels, classes) or _by_name(labels, classes):
        return match
    for ids in classes.ids:
        if any(all(map(kind.fullmatch, [*labels, *ids])) for kind in (NUMBER, imagenet.WNID)) or set(
            labels
        ) & set(ids):
            raise UserError(
                f"{classes.place} seems to give each class an id ({', '.join(ids[:3])}…), and has none for the "
                f"label {min(set(labels) - set(ids))}. Correct the ids. If they are part of the names, map each "
                "label to its name as in 'dataset.classes={0: 1 dog}'."
            )
    if any(map(NUMBER.fullmatch, labels)) and not all(map(NUMBER.fullmatch, keys)):
        return _by_number(labels, classes)
    named = _find(labels, classes.names)
    # A name that is a label must mean that label. In a table, the other labels are then likelier to be mistakes.
    in_place = all(index in (None, position) for position, index in enumerate(named))
    if not in_place or (not folders and set(labels) & set(keys)):
        return _Match(classes, named, "by name")
    return _by_position(labels, classes, "labels, in their sorted order")


def _match_declared(own: list[str], given: ClassList) -> _Match:
    """Match the data's own class names, or else their indices, to the user's names."""
    if list(map(label_of, given.names)) == own and not given.ids:
        return _Match(given, range(len(own)), "by name")
    numbers = [str(index) for index in range(len(own))]
    for labels in (own, numbers):
        classes = split_ids(given, labels)
        match = _by_id(labels, classes) or _by_name(own, classes)
        if match and (classes.ids or len(classes.names) == len(own)):
            return match
    match = _by_position(own, classes, "classes, in the data's order")
    moved = [
        index != position for position, index in enumerate(_find(own, classes.names)) if index is not None
    ]
    # With the names 1, 10, 2, a list could follow the data's order or the numbers.
    if 2 * sum(moved) > len(moved) or (all(map(NUMBER.fullmatch, own)) and own != sorted(own, key=int)):
        raise UserError(
            f"{classes.place} may have the data's classes ({', '.join(own[:3])}…) in another order, which would "
            f"give images the wrong names. {USE_IDS}"
        )
    return match


def _by_id(labels: list[str], classes: ClassList) -> _Match | None:
    found = {tuple(indices) for ids in classes.ids if None not in (indices := _find(labels, ids))}
    if len(found) > 1:
        raise UserError(f"{classes.place} has two columns of ids that could each be the labels. Remove one.")
    return _Match(classes, found.pop(), "by id") if found else None


def _by_name(labels: list[str], classes: ClassList) -> _Match | None:
    indices = _find(labels, classes.names)
    return None if None in indices else _Match(classes, indices, "by name")


def _by_number(labels: list[str], classes: ClassList) -> _Match:
    """Let numbered labels count into a list from 0."""
    count, numbers = len(classes.names), {str(index): index for index in range(len(classes.names))}
    # Labels without a gap are no subset of a longer file. It rather has a header, or is another dataset's.
    for first in (0, 1):
        gapless = set(labels) == set(map(str, range(first, first + len(labels))))
        if classes.is_file and gapless and count > first + len(labels):
            raise UserError(
                f"{classes.place} has {count:,} names, beginning with {classes.names[0]!r:.80}, and the data has "
                f"the {len(labels):,} labels {first} to {first + len(labels) - 1}. Remove any header, or lines "
                "for other classes. To keep those as candidates, write each class's label before its name."
            )
    return _Match(classes, [numbers.get(label) for label in labels], "by position, counted from 0")


def _by_position(labels: list[str], classes: ClassList, what: str) -> _Match:
    if len(classes.names) != len(labels):
        raise UserError(
            f"{classes.place} has {len(classes.names):,} names, and the data has {len(labels):,} {what}. Give a "
            "name for each, or rename some as in 'dataset.classes={old: new}'."
        )
    return _Match(classes, range(len(labels)), "by position, since no name or id fits")


def _find(labels: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Return the index of each label's name, or None. No two labels get one name.

    A label is tried as it is, then without case and separators, and then without an id such as `001.`.
    """
    exact = list(map(label_of, names))
    loose = list(map(loosely, exact))
    without_ids = [loosely(_LEADING_ID.sub("", label)) for label in labels]
    found: dict[int, int] = {}
    for label_keys, name_keys in ((labels, exact), (map(loosely, labels), loose), (without_ids, loose)):
        indices, taken = _unique_positions(name_keys), set(found.values())
        for key, position in _unique_positions(label_keys).items():
            if key in indices and indices[key] not in taken:
                found.setdefault(position, indices[key])
    return [found.get(position) for position in range(len(labels))]


def _unique_positions(keys: Iterable[str]) -> dict[str, int]:
    """Return the position of each key that occurs only once."""
    counts = Counter(keys := list(keys))
    return {key: position for position, key in enumerate(keys) if counts[key] == 1}


def _notes(labels: list[str], match: _Match) -> list[str]:
    notes = [] if match.classes.header is None else [match.classes.header_note]
    pairs = [
        (label, match.classes.names[index or 0])
        for index, label in sorted(zip(match.indices, labels, strict=True))
    ]
    if any(label != label_of(name) for label, name in pairs):
        shown = "; ".join(f"{label} = {name}" for label, name in pairs[:_MOST_PAIRS_SHOWN])
        more = f"; and {len(pairs) - _MOST_PAIRS_SHOWN:,} more" if len(pairs) > _MOST_PAIRS_SHOWN else ""
        notes.append(f"Labels were paired with class names {match.how}: {shown}{more}.")
    return notes


def _renames_by_label(labels: Sequence[str], renames: dict[str, str]) -> dict[str, str]:
    """Return the renames with each key that is a label in another spelling replaced by that label."""
    distinct = list(dict.fromkeys(labels))
    found = zip(renames.items(), _find(list(renames), distinct), strict=True)
    return {old if index is None else distinct[index]: new for (old, new), index in found}


def _renamed(labels: list[str], renames: dict[str, str]) -> list[str]:
    renames = _renames_by_label(labels, renames)
    if unknown := [old for old in renames if old not in labels]:
        raise _unknown_class(unknown[0], labels)
    # Prompts such as "a photo of a 3." would score chance and look like a result. Among names, 747 is one.
    unnamed = [label for label in labels if label not in renames]
    if unnamed and all(map(NUMBER.fullmatch, labels)):
        raise UserError(
            f"The label {unnamed[0]} is a number, and a prompt needs a name. Name the classes, as in "
            f"{HOW_TO_NAME}. For ImageNet's there is dataset.classes=imagenet."
        )
    names = [renames.get(label, label) for label in labels]
    spellings: dict[tuple[str, ...], str] = {}
    for name in names:
        words = unicodedata.normalize("NFKC", name).casefold().rstrip(".").replace("_", " ").split()
        if (other := spellings.setdefault(tuple(words), name)) != name:
            raise UserError(
                f"The labels {other!r} and {name!r} would be two classes. Spell them alike if they are one, "
                "or else rename one with dataset.classes."
            )
    return names


def _renamed_declared(names: list[str], renames: dict[str, str]) -> list[str]:
    renames = _renames_by_label(names, renames)
    # A number that is also a name, as in a set of digits, means the class of that name.
    by_index = {old: new for old, new in renames.items() if old not in names}
    if unknown := sorted(by_index.keys() - set(map(str, range(len(names))))):
        raise _unknown_class(unknown[0], names)
    return [by_index.get(str(index), renames.get(name, name)) for index, name in enumerate(names)]


def _wnids_named(names: list[str]) -> list[str]:
    if not any(map(imagenet.WNID.fullmatch, names)):
        return names
    names = imagenet.names_of(names)
    if unknown := next(filter(imagenet.WNID.fullmatch, names), None):
        raise UserError(
            f"{unknown} is no wnid of ImageNet. Name it, as in 'dataset.classes={{{unknown}: cat}}'."
        )
    return names


def _unknown_class(name: str, known: Sequence[str]) -> UserError:
    if len(known) <= 20:
        return unknown_name("class in dataset.classes", name, known)
    return UserError(
        f"dataset.classes renames {name!r}, which is no class. They begin {', '.join(known[:5])}."
    )
