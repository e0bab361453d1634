"""The files that a `glob(...)` matches, and the labels that the names in its pattern give them."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path

from vlbench.data.patterns import NUMERIC_NAMES, PathPattern
from vlbench.errors import UserError

_NAME = re.compile(r"\{[^\W\d]\w*\}")
# The version 1.10 and the run 007 are texts, and a learning rate is a number.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.(\d*[1-9]|0))?(e[-+]?\d{1,2})?", re.ASCII)


@dataclass(frozen=True)
class Captured:
    """What the names of a pattern matched in a path."""

    path: str
    labels: dict[str, str | int | float]
    spans: dict[str, tuple[int, int]]


def capture(pattern: str, path: str) -> Captured | None:
    found = PathPattern(pattern).locate(path.rstrip("/"))
    if found is None:
        return None
    labels = {name: _value(name, text) for name, text in found.groupdict().items()}
    return Captured(found.string, labels, {name: found.span(name) for name in labels})


def matching_paths(pattern: str) -> tuple[dict[str, str | None], list[str]]:
    """Return each file or folder that matches, with the pattern to `capture` its labels by, if that has names.

    Also return the paths that match only if each name is read as `*`. A pattern that matches as it stands
    has no names, since a folder may have braces in its own name.
    """
    expanded = str(Path(pattern).expanduser())
    end = "/" if pattern.endswith("/") else ""
    if (plain := _glob(expanded + end)) or not _NAME.search(pattern):
        return dict.fromkeys(plain), []
    named = expanded.replace(os.sep, "/")
    PathPattern(named)  # A pattern with a mistake is refused even if no file could match.
    wildcards = re.sub(rf"\**(?:{_NAME.pattern}\**)+", "*", expanded)
    candidates = _glob(wildcards + end)
    found: dict[str, str | None] = {path: named for path in candidates if capture(named, path)}
    return found, [path for path in candidates if path not in found]


def check_distinct_labels(found: dict[str, str | None], argument: str) -> None:
    """Refuse a pattern that names the method and still gives two checkpoints the same labels."""
    owners: dict[str, str] = {}
    for path, pattern in found.items():
        labels = captured.labels if pattern and (captured := capture(pattern, path)) else {}
        text = ", ".join(f"{name}={value}" for name, value in sorted(labels.items()))
        # Without a step or a seed in the pattern, the path or the checkpoint's content may still state one.
        if labels.keys() >= {"method", "seed", "step"} and owners.setdefault(text, path) != path:
            raise UserError(
                f"{argument} gives {owners[text]} and {path} the same labels ({text}). Put a further name, "
                "such as {run}, where they differ, or leave one out with exclude=."
            )


def _glob(pattern: str) -> list[str]:
    # pathlib's glob takes no absolute pattern, and also matches the hidden files that trainers write aside.
    return glob.glob(pattern, recursive=True)  # noqa: PTH207


def _value(name: str, text: str) -> str | int | float:
    if name in NUMERIC_NAMES:
        return int(text)
    if name == "method" or not _NUMBER.fullmatch(text):
        return text
    return int(text) if text.lstrip("-").isdecimal() else float(text)
