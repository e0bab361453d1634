"""What a swept value adds to the name of a cell's model or dataset, so that no two cells share a path."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path, PurePath
from typing import Any

from hydra.core.override_parser.types import Override

from vlbench.config.composer import Draft
from vlbench.config.overrides import Axis, typed, with_value
from vlbench.config.secrets import swept_without_secrets, without_secrets
from vlbench.interfaces.task import Config, Json
from vlbench.results.layout import file_name
from vlbench.storage.cache import key_of

_NAMING_KEYS = ("model", "task", "dataset", "model.name", "dataset.name")
_MOST_PARTS = 4


class Names:
    """`axes` are in the order in which their values appear in a name.

    With `reserve`, a folder is kept from other sweeps that start before it holds a result, until `release`.
    """

    def __init__(self, axes: Sequence[Axis], reserve: bool = False) -> None:
        self._reserve = reserve
        self._reserved: list[Path] = []
        self._axes = {axis.key: axis for axis in axes if axis.swept and axis.key not in _NAMING_KEYS}
        self._labels: dict[tuple[str, str], list[str]] = {}
        self._levels: dict[tuple[str, bool], int | None] = {}
        self._chosen: dict[tuple[str, ...], str] = {}
        self._taken: dict[str, tuple[str, ...]] = {}

    def of_dataset(self, draft: Draft) -> str:
        return "".join(labels[0] for _, labels in self._swept(draft, dataset=True))

    def of_model(self, draft: Draft, config: Config, name: str | None) -> str:
        """The shortest that tells this sweep's values apart, unless an earlier sweep had other plans for it.

        Then a folder that holds the results of these very values is found again, whatever its length, and
        one that holds another value's is passed over. Without the model's `name`, no folder is looked at.
        """
        swept = self._swept(draft, dataset=False)
        usual = "".join(labels[0] for _, labels in swept)
        keys = [key for key, _ in swept if key.startswith("model.")]
        if name is None or not keys:
            return usual
        output_dir = Path(str(config["output_dir"])).expanduser()
        mine = (str(output_dir), name, usual, *(repr(_at(config, key)) for key in keys))
        if mine not in self._chosen:
            choices = [labels if key in keys else labels[:1] for key, labels in swept]
            self._chosen[mine] = self._free(output_dir, name, choices, config, keys, mine)
        return self._chosen[mine]

    def release(self) -> None:
        for marker in self._reserved:
            marker.unlink(missing_ok=True)

    def _may_have(self, folder: Path, owner: str) -> bool:
        """Whether no other sweep has reserved the folder for other values."""
        marker = folder.parent / ".locks" / f"{key_of(folder.name.lower()).hex()}.name"
        with suppress(OSError):
            if self._reserve:
                marker.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError), marker.open("x") as file:
                    file.write(owner)
            if marker.read_text() not in (owner, ""):
                return False
            self._reserved.append(marker)
        return True

    def _free(
        self,
        output_dir: Path,
        name: str,
        choices: list[list[str]],
        config: Config,
        keys: list[str],
        mine: tuple[str, ...],
    ) -> str:
        suffixes = ["".join(labels) for labels in product(*choices)]
        free = []
        for suffix in [suffixes[0], *sorted(suffixes[1:], key=len)]:
            folder = output_dir / file_name(name + suffix)
            if self._taken.get(str(folder).lower(), mine) != mine:
                continue
            stored = _stored_config(folder)
            if stored is not None and all(_same(_at(stored, key), _at(config, key)) for key in keys):
                chosen = suffix
                break
            if stored is None and len(suffix) >= len(suffixes[0]):
                free.append(suffix)
        else:
            owner = key_of(*mine[3:]).hex()
            usable = (
                suffix for suffix in free if self._may_have(output_dir / file_name(name + suffix), owner)
            )
            chosen = next(usable, suffixes[0])
        self._taken[str(output_dir / file_name(name + chosen)).lower()] = mine
        return chosen

    def _swept(self, draft: Draft, dataset: bool) -> list[tuple[str, list[str]]]:
        """For each swept key, what it may add: the usual first."""
        applied = {override.key_or_group: override for override in draft.overrides if override}
        found = []
        for key, axis in self._axes.items():
            if key in applied and key.startswith("dataset.") == dataset:
                line = (key, str(applied[key].input_line))
                if line not in self._labels:
                    self._labels[line] = self._labels_of(axis, applied[key])
                found.append((key, self._labels[line]))
        return found

    def _labels_of(self, axis: Axis, override: Override) -> list[str]:
        as_text = isinstance(override.value(), str)
        if (axis.key, as_text) not in self._levels:
            self._levels[axis.key, as_text] = _level(axis, as_text)
        level = self._levels[axis.key, as_text]
        if level is None:
            return [""]
        labels = list(_candidates(override))
        return [
            f"_{axis.key.rpartition('.')[2]}-{label}" for label in dict.fromkeys([labels[level], *labels])
        ]


def _level(axis: Axis, as_text: bool) -> int | None:
    """Which of the `_candidates` tells all the values apart. None where the names differ without it."""
    if axis.continuous:
        return 0
    values = [
        with_value(value, typed(value)) if as_text and isinstance(value.value(), int | float) else value
        for value in axis.values
    ]
    values = list({value.get_value_element_as_str(): value for value in values}.values())
    if axis.key == "dataset.path" and _distinct([PurePath(_text(value)).stem for value in values]):
        return None  # Each is named after its file.
    labels = [list(_candidates(value)) for value in values]
    return next(level for level in (0, 1, -1) if level < 0 or _distinct([each[level] for each in labels]))


def _candidates(override: Override) -> Iterator[str]:
    """The last part of a path, the last two and so on, and then all of it with a hash."""
    text = _text(override)
    for count in range(1, _MOST_PARTS + 1):
        yield _tidy("-".join(part for part in PurePath(text).parts[-count:] if part != "/"))
    plain = value if isinstance(value := override.value(), str) else override.get_value_element_as_str()
    yield f"{_tidy(text)}-{key_of(plain).hex()[:6]}"


def _text(override: Override) -> str:
    value = override.value()
    shown = swept_without_secrets(value, override.key_or_group)
    if shown != value:
        return str(shown)
    return value if isinstance(value, str) else override.get_value_element_as_str()


def _distinct(names: Sequence[str]) -> bool:
    return len({name.lower() for name in names}) == len(names)


def _tidy(value: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", value).strip("_.")[-60:]


def _stored_config(folder: Path) -> Json | None:
    """That of a result in a model's folder. None if there is none to read."""
    for path in sorted(folder.glob("*/*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            return dict(json.loads(path.read_bytes())["run"]["config"])
    return None


def _at(config: Json, key: str) -> Any:
    node: Any = config
    for part in key.split("."):
        node = node.get(part) if isinstance(node, dict) else None
    return without_secrets(node, key)


def _same(one: Any, other: Any) -> bool:
    """Also two spellings of one path."""
    if str(one) == str(other):
        return True
    try:
        return Path(one).expanduser().samefile(Path(other).expanduser())
    except (OSError, TypeError, ValueError, RuntimeError):
        return False
