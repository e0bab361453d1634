"""From the labels that a file has to numbered classes with names, and the option `dataset.classes`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from vlbench.data.limits import check_caption
from vlbench.errors import UserError, unknown_name
from vlbench.tasks.classification import imagenet
from vlbench.tasks.classification.templates import read_listing
from vlbench.tasks.zero_shot.own_files import plain

Naming = list[str] | dict[str, str] | None
"""The names of all classes, or new names by the old ones."""
Labels = Sequence[tuple[str, str]]
"""The place of each image, for messages, and its label as written."""

_NUMBER = re.compile(r"(-?[0-9]{1,9})(\.0*)?")
_HOW_TO_NAME = "'dataset.classes=[cat, dog]', 'dataset.classes={0: cat, 1: dog}' or dataset.classes=FILE"


def read_naming(option: Any, dataset: str) -> Naming:
    """`option` is None, a list, a mapping, a file of either, or `imagenet`."""
    place, naming = "dataset.classes", option
    if option is None:
        return None
    if option == "imagenet":
        return imagenet.class_names()
    if isinstance(option, str | Path):
        place, naming = str(option), read_listing(option, dataset, "a list of class names")
    if isinstance(naming, Mapping) and naming:
        return {_plain(str(old)): _name(new, f"{place}, class {old!r}") for old, new in naming.items()}
    if isinstance(naming, list | tuple) and naming:
        return [_name(name, f"{place}, class {index}") for index, name in enumerate(naming)]
    raise UserError(f"{place} holds no class names. Give them as {_HOW_TO_NAME}.")


def number_classes(
    labels: Labels, naming: Naming, declared: Sequence[str] | None = None, *, folders: bool = False
) -> tuple[list[int], tuple[str, ...]]:
    """The class index of each of `labels`, and the name of each class.

    `declared` are the names that come with the data, which numbered labels count into from 0. `folders` says that
    the labels are all the classes, in a known order.
    """
    written = list(map(cache(_plain), (label for _, label in labels)))
    if declared is not None:
        own = [_plain(name) for name in declared]
        keys, names = [str(index) for index in range(len(own))], _renamed_declared(own, naming)
        if not any(map(_NUMBER.fullmatch, written)) and len(set(own)) == len(own):
            keys = own
    elif isinstance(naming, list):
        keys, names = _keys_of_list(sorted(set(written)), naming, folders), naming
    else:
        keys = sorted(set(written), key=lambda key: (int(key), "") if key.isdecimal() else (-1, key))
        names = _renamed(keys, naming or {})
    index_of = {key: index for index, key in enumerate(keys)}
    for (place, _), label in zip(labels, written, strict=True):
        if label not in index_of:
            shown = ", ".join(keys if len(keys) <= 8 else [*keys[:3], "…", keys[-1]])
            raise UserError(
                f"{place}: the label {label!r:.80} is outside the {len(keys):,} classes ({shown}). "
                "Correct the label, or the list of classes."
            )
    return [index_of[label] for label in written], tuple(_wnids_named(names))


def _keys_of_list(labels: list[str], names: list[str], folders: bool) -> list[str]:
    """The label that each of `names` stands for."""
    keys = [_plain(name) for name in names]
    if set(labels) <= set(keys):
        if len(set(keys)) < len(keys):
            raise UserError("dataset.classes has a name twice, so a label cannot say which class it means.")
        return keys
    if any(map(_NUMBER.fullmatch, labels)) and not all(map(_NUMBER.fullmatch, keys)):
        return [str(index) for index in range(len(names))]
    kept = [key for key in keys if key in labels]
    # A name that is a label must mean that label. In a table, the others are then likelier to be mistakes.
    if kept and not (folders and len(keys) == len(labels) and kept == _in_place(keys, labels)):
        return keys
    if len(keys) != len(labels):
        raise UserError(
            f"dataset.classes has {len(keys):,} names, and the data has {len(labels):,} labels. Give a name for "
            "each, in the labels' sorted order, or rename some as in 'dataset.classes={old: new}'."
        )
    return labels


def _in_place(keys: list[str], labels: list[str]) -> list[str]:
    return [key for key, label in zip(keys, labels, strict=True) if key == label]


def _renamed(labels: list[str], renames: dict[str, str]) -> list[str]:
    for old in renames.keys() - set(labels):
        raise _unknown_class(old, labels)
    # Prompts such as "a photo of a 3." would score chance and look like a result. Among names, 747 is one.
    if all(map(_NUMBER.fullmatch, labels)):
        for unnamed in (label for label in labels if label not in renames):
            raise UserError(
                f"The label {unnamed} is a number, and a prompt needs a name. Name the classes, as in "
                f"{_HOW_TO_NAME}. For ImageNet's there is dataset.classes=imagenet."
            )
    names = [renames.get(label, label) for label in labels]
    spellings: dict[tuple[str, ...], str] = {}
    for name in names:
        if (other := spellings.setdefault(_loosely(name), name)) != name:
            raise UserError(
                f"The labels {other!r} and {name!r} would be two classes. Spell them alike if they are one, "
                "or else rename one with dataset.classes."
            )
    return names


def _loosely(name: str) -> tuple[str, ...]:
    """What two spellings of one name share."""
    return tuple(unicodedata.normalize("NFKC", name).casefold().rstrip(".").replace("_", " ").split())


def _renamed_declared(names: list[str], naming: Naming) -> list[str]:
    if isinstance(naming, list):
        if len(naming) != len(names):
            raise UserError(
                f"dataset.classes has {len(naming):,} names, and the data has {len(names):,} classes. Give a name "
                "for each, in the order of the labels, or rename some as in 'dataset.classes={old: new}'."
            )
        if naming != names and sorted(naming) == sorted(names):
            raise UserError(
                "dataset.classes has the data's own names in another order, which would give images the wrong "
                "names. Leave it out, or rename by label as in 'dataset.classes={0: cat}'."
            )
        return naming
    renames = naming or {}
    # A number that is also a name, as in a set of digits, means the class of that name.
    by_index = {old: new for old, new in renames.items() if old not in names}
    for old in by_index.keys() - set(map(str, range(len(names)))):
        raise _unknown_class(old, names)
    return [by_index.get(str(index), renames.get(name, name)) for index, name in enumerate(names)]


def _wnids_named(names: list[str]) -> list[str]:
    if not any(map(imagenet.WNID.fullmatch, names)):
        return names
    names = imagenet.names_of(names)
    for unknown in filter(imagenet.WNID.fullmatch, names):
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


def _name(value: Any, place: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UserError(f"{place}: {value!r:.80} is not a name. Put it in quotes.")
    if not (name := plain(str(value)).strip()):
        raise UserError(f"{place} has an empty name. Fill it in, or remove the line and renumber the labels.")
    check_caption(name, place)
    return name


def _plain(label: str) -> str:
    """A label is the same whether macOS composed its accents, or pandas wrote 3 as 3.0."""
    number = _NUMBER.fullmatch(label := label.strip())
    return str(int(number[1])) if number else plain(label)
