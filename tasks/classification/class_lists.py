"""Reading the option `dataset.classes`, and telling a class's name from the ids that are written beside it."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vlbench.data.documents import read_json, read_text
from vlbench.data.limits import check_caption
from vlbench.data.tables import ColumnError, Columns, read_entries
from vlbench.data.tables.cells import plain
from vlbench.data.tables.columns import bare
from vlbench.errors import UserError
from vlbench.notes import note
from vlbench.tasks.classification import imagenet
from vlbench.tasks.classification.templates import choose_list, listing_file

NUMBER = re.compile(r"(-?[0-9]{1,9})(\.0*)?")
HOW_TO_NAME = "'dataset.classes=[cat, dog]', 'dataset.classes={0: cat, 1: dog}' or dataset.classes=FILE"
USE_IDS = "Write each class's label before its name, or map them as in 'dataset.classes={label: name}'."

_ID = r"""["']?(?P<id>[a-z]?\d{1,9})["']?"""
_DELIMITER = r"(?:[ ]*[,;:=|\t]\s*)"
_ID_FIRST = re.compile(rf"{_ID}(?:{_DELIMITER}|\s+-\s+|[.)]?\s+|[.)_-](?=[^\W\d]))(?P<name>.+)")
_ID_LAST = re.compile(rf"(?P<name>.*?\S)(?:{_DELIMITER}|\s+){_ID}")
# A comma with a space, or a space after a word, may be part of a name: "tench, Tinca tinca", "red car".
_SEPARATOR = r"[ ]*(?:[;:=|\t]\s*|,(?! ))"
_LABEL_FIRST = re.compile(rf"(?P<id>[^,;:=|\t]+?){_SEPARATOR}(?P<name>.+)")
_LABEL_LAST = re.compile(rf"(?P<name>.+?){_SEPARATOR}(?P<id>[^,;:=|\t]+)")
_HEADER = re.compile(
    r"#.*|(?:[\W_]*(?:class(?:es)?|labels?|categor(?:y|ies)|names?|ids?|idx|index|wnid|synset|folder))+\W*",
    re.IGNORECASE,
)
_LITERAL = re.compile(r"(?:\w+\s*=\s*)?(\{.*\}|\[\s*['\"(\[].*\])", re.DOTALL)
_LONGEST_LINE = 1000
_COLUMNS = Columns(
    {
        "name": ("class_name", "label_name", "category_name", "display_name"),
        "id": ("index", "idx", "class_id", "class_index", "label_id", "category_id", "wnid", "folder"),
    },
    optional=("id",),
    fallbacks={"name": ("class", "category"), "id": ("label",)},
)


@dataclass(frozen=True)
class ClassList:
    """All the classes, in the user's order."""

    place: str
    names: Sequence[str]
    ids: Sequence[Sequence[str]] = ()
    """Each column of ids, with one id for each class."""
    is_file: bool = False
    header: str | None = None
    """The first line of a file, if it was passed over."""

    @property
    def header_note(self) -> str:
        return f"The first line of {self.place}, {self.header!r:.80}, was read as a header."


Naming = ClassList | dict[str, str] | None
"""All the classes, or new names by the labels."""


def read_naming(option: Any, dataset: str) -> Naming:
    """Read None, a list, a mapping, a file of either, or `imagenet`. `dataset` picks from a file of several lists."""
    if option is None:
        return None
    if isinstance(option, str) and option == "imagenet":
        return ClassList("dataset.classes", imagenet.class_names())
    is_file = isinstance(option, str | Path)
    place, content = (str(option), _read_file(option, dataset)) if is_file else ("dataset.classes", option)
    if isinstance(content, ClassList):
        return content
    if isinstance(content, Mapping) and content:
        return _from_mapping(content, place, is_file)
    if not (isinstance(content, list | tuple) and content):
        raise UserError(f"{place} holds no class names. Give them as {HOW_TO_NAME}.")
    if all(isinstance(each, list | tuple) for each in content):
        return _from_rows(content, place, is_file)
    return ClassList(place, [_name(name, place, index) for index, name in enumerate(content)], (), is_file)


def read_declared(file: Path, labels: Collection[str]) -> Sequence[str]:
    """Return the names in a dataset's own list, into which its `labels` count from 0."""
    given = read_naming(file, "")
    assert given is not None
    if isinstance(given, dict):
        given = ClassList(str(file), list(given.values()), [list(given)])
    classes = split_ids(given, labels)
    if classes.header is not None:
        note(classes.header_note)
    if [str(index) for index in range(len(classes.names))] in classes.ids:
        return classes.names
    if any(all(map(NUMBER.fullmatch, ids)) and set(labels) <= set(ids) for ids in classes.ids):
        raise UserError(f"{file} has ids that do not run from 0. Move it, and give it as dataset.classes.")
    return given.names if classes.header is None else given.names[1:]


def split_ids(classes: ClassList, labels: Collection[str]) -> ClassList:
    """Return the classes without a header, with their ids taken out of the names, and sorted by their numbers."""
    if not classes.ids:
        first, *rest = classes.names
        # A class may be called "label", if the list would be too short without it.
        if (
            classes.is_file
            and _HEADER.fullmatch(first[:80])
            and first not in labels
            and len(rest) >= len(labels)
        ):
            classes = replace(classes, names=rest, header=first)
        if not set(map(loosely, labels)) <= set(map(loosely, classes.names)):
            classes = _with_ids(classes, labels)
    for ids in classes.ids:
        ((commonest, count),) = Counter(ids).most_common(1)
        if count > 1:
            raise UserError(f"{classes.place} has the id {commonest} twice. Give each class its own.")
    if numbers := next((ids for ids in classes.ids if all(map(NUMBER.fullmatch, ids))), None):
        order = sorted(range(len(numbers)), key=lambda index: int(numbers[index]))
        names, *columns = ([column[index] for index in order] for column in (classes.names, *classes.ids))
        return replace(classes, names=names, ids=columns)
    return classes


def label_of(text: str) -> str:
    """Return a label in the one form that it has whether macOS composed its accents, or pandas wrote 3 as 3.0."""
    number = NUMBER.fullmatch(text := text.strip())
    return str(int(number[1])) if number else plain(text)


def loosely(label: str) -> str:
    """Return what is left of a name without its case and its separators."""
    return label if NUMBER.fullmatch(label) else bare(label)


def is_id(text: str) -> bool:
    return bool(NUMBER.fullmatch(text) or imagenet.WNID.fullmatch(text))


def _with_ids(classes: ClassList, labels: Collection[str]) -> ClassList:
    """Take one column of ids after another off the names. Only a file's header may lack them."""
    odd = None
    for pattern in (_ID_FIRST, _ID_LAST, _LABEL_FIRST, _LABEL_LAST):
        found = [pattern.fullmatch(name) if len(name) <= _LONGEST_LINE else None for name in classes.names]
        ids = [label_of(_unquoted(each["id"])) for each in found if each]
        names = [_unquoted(each["name"]) for each in found if each]
        # In "1 dog", "2 dogs" and in "grade 0", "grade 1", the number is what tells the classes apart.
        if len({name.casefold().rstrip("s") for name in names}) < 2 or not all(names):
            continue
        if all(map(is_id, names)) and not all(map(is_id, ids)):
            continue
        # A first column that has most of the labels is taken, so that the labels which it lacks are refused.
        shared = len(set(map(loosely, ids)) & set(map(loosely, labels)))
        are_labels = shared == len(labels) or (not classes.ids and 2 * shared > len(labels))
        split = replace(classes, names=names, ids=[*classes.ids, ids])
        if all(found):
            if are_labels or _is_run(ids) or all(map(imagenet.WNID.fullmatch, ids)):
                return _with_ids(split, labels)
        elif are_labels and not classes.ids:
            if all(found[1:]) and classes.is_file and classes.header is None:
                return _with_ids(replace(split, header=classes.names[0]), labels)
            odd = classes.names[found.index(None)]
    if odd is not None:
        raise UserError(f"{classes.place}: most lines have a label, and {odd!r:.80} does not. {USE_IDS}")
    return classes


def _is_run(numbers: Sequence[str]) -> bool:
    """Return True for the numbers from 0 or from 1, in any order."""
    return any(set(numbers) == set(map(str, range(start, start + len(numbers)))) for start in (0, 1))


def _read_file(option: str | Path, dataset: str) -> Any:
    path, key = listing_file(option, "a list of class names")
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx") and (table := _read_table(path)):
        return table
    if path.suffix.lower() != ".json":
        return _read_lines(read_text(path).rstrip(), path)
    content = read_json(path)
    if not isinstance(content, dict):
        return content
    if not (content and all(isinstance(each, list) and each for each in content.values())):
        return next((content[name] for name in ("id2label", "class_to_idx") if name in content), content)
    # Keras's imagenet_class_index.json maps each label to a wnid and a name.
    is_index = all([is_id(str(field)) for field in each] == [True, False] for each in content.values())
    if is_index and key is not None:
        raise UserError(f"{path} maps each label to an id and a name, and is one list. Leave out ':{key}'.")
    if is_index or (key is None and dataset not in content and all(map(is_id, content))):
        return content
    return choose_list(content, path, key or dataset)


def _read_table(path: Path) -> ClassList | None:
    """Read a table whose header names the column of names and some other. Return None for any other file."""
    try:
        rows = read_entries(path, _COLUMNS)
    except ColumnError:
        return None
    except UserError:
        if "," not in read_text(path).partition("\n")[0]:
            return None  # It is a list under a heading such as `name`, and its names may hold commas.
        raise
    if len(rows[0].layout.headings) < 2:
        return None
    names = [_name(row.required("name"), row.place, index) for index, row in enumerate(rows)]
    ids = [[label_of(row.required("id")) for row in rows]] if rows[0].layout.headings_of("id") else []
    return ClassList(str(path), names, ids, is_file=True)


def _read_lines(text: str, path: Path) -> Any:
    """Return the lines of a text file, or the list or the dict that it holds in Python's notation."""
    if literal := _LITERAL.fullmatch(text.strip()):
        try:
            return ast.literal_eval(literal[1])
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
            raise UserError(
                f"{path} looks like a Python dict or list, but is not a whole one. "
                "Correct it, or write each class on a line of its own."
            ) from error
    lines = [_unquoted(re.sub(r"^\s*[-*] ", "", line).strip().rstrip(",;")) for line in text.split("\n")]
    # An empty line would shift the classes below it, unless the lines have ids.
    filled = list(filter(None, lines))
    return filled if len(filled) > 1 and all(map(_ID_FIRST.fullmatch, filled[1:])) else lines


def _from_mapping(mapping: Mapping[Any, Any], place: str, is_file: bool) -> Naming:
    if all(isinstance(value, list | tuple) and value for value in mapping.values()):
        return _from_rows([[key, *value] for key, value in mapping.items()], place, is_file)
    names = {label_of(str(old)): _name(new, place, old) for old, new in mapping.items()}
    if len(names) < len(mapping):
        raise UserError(f"{place} names one label twice. Remove one.")
    # torchvision's class_to_idx maps the other way. Typed in quotes, a number is a new name.
    numbered = all(isinstance(value, int) or (is_file and is_id(str(value))) for value in mapping.values())
    if numbered and not any(map(is_id, names)) and (is_file or _is_run(list(names.values()))):
        return ClassList(place, list(names), [list(map(label_of, names.values()))], is_file)
    return names


def _from_rows(rows: Sequence[Sequence[Any]], place: str, is_file: bool) -> ClassList:
    """Read rows such as `[0, "n01440764", "tench"]`. The name is the first field that is no id."""
    table = [[_name(field, place, index) for field in row] for index, row in enumerate(rows)]
    columns = [list(column) for column in zip(*table, strict=False)]
    ids = [list(map(label_of, column)) for column in columns if all(map(is_id, column))]
    texts = [column for column in columns if not all(map(is_id, column))]
    if not ids or not texts:
        raise UserError(f"{place} does not give each class an id and a name. Give {HOW_TO_NAME}.")
    return ClassList(place, texts[0], ids, is_file)


def _unquoted(text: str) -> str:
    found = re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", text := text.strip())
    return found[2].strip() if found else text


def _name(value: Any, place: str, key: object) -> str:
    place = f"{place}, class {key!r:.80}"
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UserError(f"{place}: {value!r:.80} is not a name. Put it in quotes.")
    if not (name := plain(str(value)).strip()):
        raise UserError(f"{place} has an empty name. Fill it in, or remove the line and renumber the labels.")
    check_caption(name, place)
    return name
