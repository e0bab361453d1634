"""Matching the labels that the data has to the classes that the user names.

Labels are matched by name, and then by id. They are paired by position only where neither fits, and a note then
shows the pairs.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from vlbench.errors import UserError, unknown_name
from vlbench.tasks.classification import imagenet
from vlbench.tasks.classification.class_lists import (
    HOW_TO_NAME,
    NUMBER,
    ClassList,
    Naming,
    is_id,
    label_of,
    loosely,
    split_ids,
)

_MOST_PAIRS_SHOWN = 30
_LEADING_ID = re.compile(r"^(\d+|n\d{8})[\W_]+")
_USE_IDS = "Write each class's label before its name, or map them as in 'dataset.classes={label: name}'."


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
    how: str = ""
    """How they were matched, unless it was plainly by name."""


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
    if isinstance(naming, dict) and declared is None and None in _by_name(list(naming), own):
        # A mapping with keys that are no labels may be a list of all the classes, with their ids.
        listed = ClassList("dataset.classes", list(naming.values()), [list(naming)])
        naming = listed if all(map(is_id, naming)) and _by_evidence(own, listed) else naming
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
    keys = list(map(label_of, given.names))
    if not given.ids and set(labels) <= set(keys) and len(set(keys)) < len(keys):
        raise UserError(f"{given.place} has a name twice, so a label cannot say which class it means.")
    if match := _by_evidence(labels, given):
        return match
    classes = split_ids(given, labels)
    for ids in classes.ids:
        if all(map(is_id, labels)) and bool(NUMBER.fullmatch(ids[0])) == bool(NUMBER.fullmatch(labels[0])):
            absent = min(set(labels) - set(ids))
            raise UserError(
                f"{classes.place} seems to give each class an id ({', '.join(ids[:3])}…), and has none for the "
                f"label {absent}. Correct the ids. If they are part of the names, map each label to its name "
                "as in 'dataset.classes={0: 1 dog}'."
            )
    _refuse_some_ids(labels, classes)
    if any(map(NUMBER.fullmatch, labels)) and not all(map(NUMBER.fullmatch, keys)):
        return _by_number(labels, classes)
    classes = _in_order_of_ids(classes)
    named = _by_name(labels, classes.names)
    # A name that is a label must mean that label. In a table, the other labels are then likelier to be mistakes.
    in_place = all(index in (None, position) for position, index in enumerate(named))
    if not in_place or (not folders and set(labels) & set(keys)):
        return _Match(classes, named if _is_one_to_one(named) else [_index(keys, each) for each in labels])
    return _by_position(labels, classes, "labels, in their sorted order")


def _match_declared(own: list[str], given: ClassList) -> _Match:
    """Match the data's own class names, or else their indices, to the user's names."""
    if list(map(label_of, given.names)) == own and not given.ids:
        return _Match(given, range(len(own)))
    numbers = [str(index) for index in range(len(own))]
    match = _by_evidence(own, given) or _by_id(numbers, split_ids(given, numbers))
    classes = match.classes if match else split_ids(given, numbers)
    if match and (classes.ids or len(classes.names) == len(own)):
        return match
    classes = _in_order_of_ids(classes)
    match = _by_position(own, classes, "classes, in the data's order")
    named = [
        (position, index) for position, index in enumerate(_by_name(own, classes.names)) if index is not None
    ]
    moved = 2 * sum(position != index for position, index in named) > len(named)
    # With the names 1, 10, 2, a list could follow the data's order or the numbers.
    if moved or (all(map(NUMBER.fullmatch, own)) and own != sorted(own, key=int)):
        raise UserError(
            f"{classes.place} may have the data's classes ({', '.join(own[:3])}…) in another order, which would "
            f"give images the wrong names. {_USE_IDS}"
        )
    return match


def _by_evidence(labels: list[str], given: ClassList) -> _Match | None:
    """Match every label by its name or by its id, or return None."""
    if not given.ids and _is_complete(indices := _by_name(labels, given.names)):
        whole = split_ids(given, labels)
        if whole.header is None or whole.ids:
            return _Match(given, indices)
    classes = split_ids(given, labels)
    if match := _by_id(labels, classes):
        return match
    if _is_complete(indices := _by_name(labels, classes.names)):
        return _Match(classes, indices, "by name, without the ids" if classes.ids else "")
    if len(labels) == len(classes.names) and not any(map(NUMBER.fullmatch, labels)):
        holders = defaultdict(set)
        for index, name in enumerate(classes.names):
            for word in _words(name):
                holders[word].add(index)
        found = [set.intersection(*(holders[word] for word in _words(label))) for label in labels]
        if _is_complete(indices := [min(each) if len(each) == 1 else None for each in found]):
            return _Match(classes, indices, "by the words that they share")
    return None


def _by_id(labels: list[str], classes: ClassList) -> _Match | None:
    found = {tuple(indices) for ids in classes.ids if _is_complete(indices := _by_name(labels, ids))}
    if len(found) > 1:
        raise UserError(f"{classes.place} has two columns of ids that could each be the labels. Remove one.")
    return _Match(classes, found.pop(), "by id") if found else None


def _by_name(labels: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Find each label's one name: as it is, without case and separators, or without an id such as `001.`."""
    found: list[int | None] = [None] * len(labels)
    spellings: list[Callable[[str], str]] = [str, loosely, lambda text: loosely(_LEADING_ID.sub("", text))]
    for step, spelling in enumerate(spellings):
        holders = defaultdict(list)
        for index, name in enumerate(map(label_of, names)):
            holders[spelling(name) if step < 2 else loosely(name)].append(index)
        for position, label in enumerate(labels):
            if found[position] is None and len(holders[spelling(label)]) == 1:
                found[position] = holders[spelling(label)][0]
    return found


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


def _refuse_some_ids(labels: list[str], classes: ClassList) -> None:
    """Refuse a list in which most lines begin with a label and some do not, since its order is then no guide."""
    starts = [re.split(r"[\s,;:=|]+", name, maxsplit=1) for name in classes.names]
    keyed = [len(start) == 2 and is_id(start[0]) and label_of(start[0]) in labels for start in starts]
    if (
        len(labels) < 2 * sum(keyed)
        and len({start[-1].rstrip("s") for start in starts}) > 2
        and not all(keyed)
    ):
        odd = classes.names[keyed.index(False)]
        raise UserError(
            f"{classes.place}: most lines begin with a label, and {odd!r:.80} does not. {_USE_IDS}"
        )


def _in_order_of_ids(classes: ClassList) -> ClassList:
    """Sort numbered classes by their numbers, since those state the order."""
    for ids in classes.ids:
        if all(map(NUMBER.fullmatch, ids)):
            ordered = sorted(zip(map(int, ids), classes.names, strict=True))
            return replace(classes, names=[name for _, name in ordered], ids=())
    return classes


def _is_one_to_one(indices: Sequence[int | None]) -> bool:
    found = [index for index in indices if index is not None]
    return len(set(found)) == len(found)


def _is_complete(indices: Sequence[int | None]) -> bool:
    return None not in indices and _is_one_to_one(indices)


def _index(keys: list[str], label: str) -> int | None:
    return keys.index(label) if label in keys else None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold()) or [text]


def _notes(labels: list[str], match: _Match) -> list[str]:
    classes, notes = match.classes, []
    if classes.header is not None:
        notes.append(classes.header_note)
    if match.how:
        order = sorted(zip(match.indices, labels, strict=True), key=lambda pair: pair[0] or 0)
        pairs = [f"{label} = {classes.names[index or 0]}" for index, label in order]
        more = f"; and {len(pairs) - _MOST_PAIRS_SHOWN:,} more" if len(pairs) > _MOST_PAIRS_SHOWN else ""
        notes.append(
            f"Labels were paired with class names {match.how}: {'; '.join(pairs[:_MOST_PAIRS_SHOWN])}{more}."
        )
    return notes


def _renames_by_label(labels: Sequence[str], renames: dict[str, str]) -> dict[str, str]:
    """Return the renames with each key that is a label in another spelling replaced by that label."""
    found = _by_name(list(renames), list(dict.fromkeys(labels)))
    distinct = list(dict.fromkeys(labels))
    keys = [old if index is None else distinct[index] for old, index in zip(renames, found, strict=True)]
    return dict(zip(keys, renames.values(), strict=True)) if len(set(keys)) == len(keys) else renames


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
