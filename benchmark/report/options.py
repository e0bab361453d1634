"""What the user can choose about a report, by arguments or in the output folder's report.yaml."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from vlbench.config.values import parse_yaml
from vlbench.data.documents import read_text
from vlbench.errors import UserError, unknown_name

FILE = "report.yaml"


@dataclass(frozen=True)
class Options:
    base: str | None = None
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    published: Sequence[Path] = ()
    photos: int | None = None


def options_for(output_dir: Path, given: Mapping[str, Any]) -> Options:
    """Those of the folder's file, and in their place the ones that are `given` and not None."""
    path = output_dir / FILE
    stored: Any = {}
    if path.exists():
        stored = parse_yaml(read_text(path), path) or {}
    if isinstance(stored, dict):
        stored = {key: value for key, value in stored.items() if value not in ("", "null")}
    options = _checked(stored, str(path))
    options = replace(options, published=[output_dir / file.expanduser() for file in options.published])
    chosen = {name: value for name, value in given.items() if value is not None}
    return _checked(vars(options) | chosen, "The report's options")


def select(kind: str, wanted: Sequence[str], known: Mapping[str, Sequence[str]]) -> list[str]:
    """The keys of `known` that `wanted` names, in its order: by the key, another of its names, or a glob."""
    chosen: list[str] = []
    for name in wanted:
        found = (
            [name] * (name in known)
            or [key for key, others in known.items() if name in others]
            or [key for key, others in known.items() if any(fnmatchcase(one, name) for one in (key, *others))]
        )
        if not found:
            raise unknown_name(kind, name, list(known))
        chosen += found
    return list(dict.fromkeys(chosen))


def _checked(values: Any, where: str) -> Options:
    keys = [entry.name for entry in fields(Options)]
    if not isinstance(values, dict):
        raise UserError(f"{where} must give some of {', '.join(keys)}, as in `base: NAME`.")
    for key in values.keys() - set(keys):
        raise UserError(f"{where}: {unknown_name('key', str(key), keys)}")
    lists = {
        key: [values[key]]
        for key in ("rows", "columns", "published")
        if isinstance(values.get(key), str | Path)
    }
    try:
        options = TypeAdapter(Options).validate_python(values | lists)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(
            f"{where}: {first['loc'][0]} cannot be {first['input']!r}. {first['msg']}."
        ) from error
    if (options.photos or 0) < 0:
        raise UserError(f"{where}: photos must be 0 or more.")
    return options
