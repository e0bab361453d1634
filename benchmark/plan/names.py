"""The names of a sweep's folders: what a swept value adds to a name, and which folder a model gets."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path, PurePath
from typing import Any

from hydra.core.override_parser.types import Override

from vlbench.config.composer import Draft
from vlbench.config.overrides import Axis, typed, with_value
from vlbench.config.secrets import swept_without_secrets, without_secrets
from vlbench.config.values import select
from vlbench.interfaces.task import Config, Json
from vlbench.results.layout import file_name
from vlbench.storage import files
from vlbench.storage.cache import key_of

_NAMING_KEYS = ("model", "task", "dataset", "model.name", "dataset.name")
_MOST_PARTS = 4


@dataclass(frozen=True, slots=True)
class Suffixes:
    """What tells a cell's files from those of other cells with the same model and dataset."""

    model: tuple[str, ...] = ("",)
    """The suffixes that the model's name may get. The first is the usual one, and the others follow by length."""
    dataset: str = ""
    swept: tuple[str, ...] = ()
    """The model's swept keys. A folder belongs to this cell if its results have the same values for them."""

    @classmethod
    def of_labels(cls, labels: Mapping[str, Any]) -> "Suffixes":
        return cls(("".join(_suffix(name, value) for name, value in labels.items()),))


class Namer:
    """Gives each cell of a sweep its suffixes. They follow from the `axes` alone, and appear in their order."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self._axes = {axis.key: axis for axis in axes if axis.swept and axis.key not in _NAMING_KEYS}
        self._known: dict[tuple[str, str], list[str]] = {}
        self._levels: dict[tuple[str, bool], int | None] = {}

    def suffixes(self, draft: Draft) -> Suffixes:
        applied = {override.key_or_group: override for override in draft.overrides if override}
        choices = {
            key: self._choices(axis, applied[key]) for key, axis in self._axes.items() if key in applied
        }
        dataset = "".join(choices.pop(key)[0] for key in list(choices) if key.startswith("dataset."))
        swept = tuple(key for key in choices if key.startswith("model."))
        usual, *others = map(
            "".join, product(*(own if key in swept else own[:1] for key, own in choices.items()))
        )
        return Suffixes((usual, *sorted(others, key=len)), dataset, swept)

    def _choices(self, axis: Axis, override: Override) -> list[str]:
        """Return what one swept value may add to a name. The shortest that tells the axis's values apart is first."""
        line, as_text = (axis.key, str(override.input_line)), isinstance(override.value(), str)
        if line not in self._known:
            if (axis.key, as_text) not in self._levels:
                self._levels[axis.key, as_text] = _level(axis, as_text)
            level, texts = self._levels[axis.key, as_text], list(_candidates(override))
            leaf = axis.key.rpartition(".")[2]
            self._known[line] = (
                [""]
                if level is None
                else [_suffix(leaf, text) for text in dict.fromkeys([texts[level], *texts])]
            )
        return self._known[line]


class ModelFolders:
    """Chooses among a model's suffixes, by what the output folder already holds.

    A folder with results of the very same values is found again, whatever its length. One with another value's
    results is passed over, and so is one that another running sweep has reserved for another value.
    """

    def __init__(self) -> None:
        self.reserves = False
        """Whether the chosen folders are kept from other sweeps until `release`."""
        self._chosen: dict[tuple[str, ...], str] = {}
        self._taken: set[str] = set()
        self._held = ExitStack()
        self._alive: Path | None = None

    def suffix_for(self, name: str, suffixes: Suffixes, config: Config) -> str:
        if not suffixes.swept:
            return suffixes.model[0]
        output_dir = Path(str(config["output_dir"])).expanduser()
        values = {key: _shown(config, key) for key in suffixes.swept}
        model = (str(output_dir), name, suffixes.model[0], repr(values))
        if model not in self._chosen:
            folders = {suffix: output_dir / file_name(name + suffix) for suffix in suffixes.model}
            self._chosen[model] = suffix = self._choose(folders, values)
            self._taken.add(str(folders[suffix]).lower())
        return self._chosen[model]

    def release(self) -> None:
        self._held.close()

    def _choose(self, folders: dict[str, Path], values: Json) -> str:
        usual, empty = next(iter(folders)), []
        for suffix, folder in folders.items():
            if str(folder).lower() in self._taken:
                continue
            stored = _stored_config(folder)
            if stored is None and len(suffix) >= len(usual):
                empty.append(suffix)
            elif stored and all(
                _is_same_value_or_file(_shown(stored, key), value) for key, value in values.items()
            ):
                return suffix
        owner = key_of(repr(values)).hex()
        return next((suffix for suffix in empty if self._reserve(folders[suffix], owner)), usual)

    def _reserve(self, folder: Path, owner: str) -> bool:
        """Return False if a running sweep has reserved the folder for other values.

        A reservation names a lock that its sweep holds, so it ends with that sweep, even if the sweep is killed.
        """
        locks = folder.parent / ".locks"
        marker = locks / f"{key_of(folder.name.lower()).hex()}.name"
        # The cell will report a folder that cannot be written.
        with (
            suppress(OSError),
            ExitStack() as choosing,
        ):
            if self.reserves:
                choosing.enter_context(files.locked(locks / "names"))
            other, _, sweep = (marker.read_text() if marker.exists() else "").partition(" ")
            if sweep and files.is_locked(locks / sweep):
                return other == owner
            if self.reserves:
                if self._alive is None:
                    self._alive = locks / uuid.uuid4().hex
                    self._held.callback(self._alive.unlink, missing_ok=True)
                    self._held.enter_context(files.locked(self._alive))
                marker.write_text(f"{owner} {self._alive.name}")
                self._held.callback(marker.unlink, missing_ok=True)
        return True


def _suffix(key: str, value: Any) -> str:
    return f"_{key}-{value}"


def _level(axis: Axis, as_text: bool) -> int | None:
    """Return which of the `_candidates` tells all the values apart, or None if the names differ without one."""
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
    """Yield the last part of a path, the last two parts and so on, and then all of it with a hash."""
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
    """Return the config of a result in a model's folder, or None if there is no result to read."""
    for path in sorted(folder.glob("*/*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            return dict(json.loads(path.read_bytes())["run"]["config"])
    return None


def _shown(config: Json, key: str) -> Any:
    """Return a key's value as a result records it."""
    return without_secrets(select(config, key), key)


def _is_same_value_or_file(one: Any, other: Any) -> bool:
    """Return True for equal values, and for two spellings of one path."""
    if str(one) == str(other):
        return True
    try:
        return Path(one).expanduser().samefile(Path(other).expanduser())
    except (OSError, TypeError, ValueError, RuntimeError):
        return False
