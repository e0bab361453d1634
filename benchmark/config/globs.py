"""The files that a `glob(...)` matches, and the labels that the names in its pattern give them."""

import glob
import os
import re
from pathlib import Path

from vlbench.data.patterns import NUMERIC_NAMES, PathPattern
from vlbench.errors import UserError
from vlbench.interfaces.task import Json

_NAME = re.compile(r"\{[^\W\d]\w*\}")
# The version 1.10 and the run 007 are texts, and a learning rate is a number.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.(\d*[1-9]|0))?(e[-+]?\d{1,2})?", re.ASCII)


class _LabelPattern(PathPattern):
    def capture(self, path: str) -> Json | None:
        """Return the labels of a path, and where in the path each lies. Return None if it does not match."""
        texts = self.match(path)
        if texts is None:
            return None
        labels = {name: _value(name, text) for name, text in texts.items()}
        found = self._expression.fullmatch(path)
        return {"labels": labels, "spans": {name: found.span(name) for name in texts} if found else {}}


def matching_paths(pattern: str) -> dict[str, Json | None]:
    """Return each file or folder that matches, with its `labels` and their `spans` if the pattern has names.

    A pattern that matches as it stands has no names, since a folder may have braces in its own name.
    """
    expanded = str(Path(pattern).expanduser())
    end = "/" if pattern.endswith("/") else ""
    if (plain := _glob(expanded + end)) or not _NAME.search(pattern):
        return dict.fromkeys(plain)
    named = _LabelPattern(expanded.replace(os.sep, "/"))
    wildcards = re.sub(rf"\**(?:{_NAME.pattern}\**)+", "*", expanded)
    found = {path: named.capture(path.rstrip("/")) for path in _glob(wildcards + end)}
    return {path: captured for path, captured in found.items() if captured}


def check_distinct_labels(found: dict[str, Json | None], pattern: str) -> None:
    """Refuse a pattern that names the method and still gives two checkpoints the same labels."""
    owners: dict[str, str] = {}
    for path, captured in found.items():
        labels = captured["labels"] if captured else {}
        text = ", ".join(f"{name}={value}" for name, value in sorted(labels.items()))
        # Without a step or a seed in the pattern, the path or the checkpoint's content may still state one.
        if labels.keys() >= {"method", "seed", "step"} and owners.setdefault(text, path) != path:
            raise UserError(
                f"{pattern} gives {owners[text]} and {path} the same labels ({text}). Put a further name, "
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
