"""Whether a new model or method is worse than its base. What cannot be compared is an error, and never a pass."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vlbench.analysis.columns import Column
from vlbench.analysis.comparison import LEVEL
from vlbench.analysis.entries import mixed_weights
from vlbench.analysis.rows import Row, score_of
from vlbench.analysis.scores import INCOMPLETE, PARTIAL, Score
from vlbench.analysis.seeds import difference_of
from vlbench.analysis.statistics import Difference, holm
from vlbench.analysis.tables import Analysis
from vlbench.errors import UserError
from vlbench.interfaces.task import Json
from vlbench.results.folder import find_results

FIELDS = ("column", "base", "new", "difference", "low", "high", "p", "verdict")
_THREE_SIGMA = 0.0027


@dataclass(frozen=True)
class Change:
    """What became of one column."""

    column: Column
    base: Score
    new: Score
    difference: Difference
    """New less base."""
    p: float
    """Adjusted by Holm's method over the columns."""
    margin: float

    @property
    def drop(self) -> float:
        """How much worse the new figure is, in points."""
        line = self.column.line
        return (-1 if line.higher_is_better else 1) * self.difference.value * line.scale

    @property
    def exceeds_margin(self) -> bool:
        return self.drop > self.margin + 1e-9

    @property
    def verdict(self) -> Literal["worse", "within margin", "better", "no real difference"]:
        if self.p >= LEVEL:
            return "no real difference"
        return "worse" if self.exceeds_margin else "within margin" if self.drop > 0 else "better"

    def as_json(self) -> Json:
        low, high = self.difference.interval or (None, None)
        values = (self.column.key, self.base.value, self.new.value, self.difference.value, low, high, self.p)
        return dict(zip(FIELDS, (*values, self.verdict), strict=True))


@dataclass(frozen=True)
class Comparison:
    base: Row
    new: Row
    changes: list[Change]
    notes: list[str]

    @property
    def worse(self) -> list[Change]:
        return [change for change in self.changes if change.verdict == "worse"]


def compare_rows(
    base: str, new: str, output_dir: Path, columns: Sequence[str], select: str | None, margin: float
) -> Comparison:
    """Test `new` against `base` in each column, or raise a `UserError` that says why that cannot be done."""
    if isinstance(margin, bool) or not isinstance(margin, int | float) or not 0 <= margin < math.inf:
        raise UserError(f"The margin is {margin!r}. Give a number of points, 0 or more.")
    unread: list[str] = []
    if not (found := find_results(output_dir, unread) if output_dir.is_dir() else []):
        raise UserError(
            " ".join([f"There are no results in {output_dir}. Give the output_dir of your runs.", *unread])
        )
    problems: list[str] = []
    analysis = Analysis(found, problems)
    rows = analysis.row(base, select), analysis.row(new, select)
    chosen = analysis.columns(rows, columns)
    obstacles = [
        *_own_files(unread, analysis, rows, output_dir),
        *(
            f"{row.key}: no best step can be chosen while {model} has no comparable result on {row.selected_on}."
            for row in rows
            for model in row.passed_over
        ),
        *(f"{column.key}: {obstacle}" for column in chosen for obstacle in _obstacles(column, *rows)),
    ]
    if obstacles or not chosen:
        causes = (
            "".join(f"\n  {text}" for text in (*obstacles, *problems)) or " They have no figure in common."
        )
        raise UserError(
            f"{new} cannot be compared with {base}.{causes}\n"
            "Score both in the same way, or name the columns to compare with --column."
        )
    changes = _changes(chosen, *rows, margin)
    comparison = Comparison(*rows, changes, list(dict.fromkeys([*_notes(changes, *rows), *problems])))
    if not comparison.worse:
        for change in changes:
            _check_power(change, len(changes))
    return comparison


def _changes(columns: Sequence[Column], base: Row, new: Row, margin: float) -> list[Change]:
    tested = []
    for column in columns:
        before, after = score_of(column.line, base), score_of(column.line, new)
        difference = before and after and difference_of(after, before)
        assert before and after and difference, "A column without an obstacle can be tested."
        tested.append((column, before, after, difference))
    adjusted = holm([difference.p for *_, difference in tested])
    return [Change(*test, p, margin) for test, p in zip(tested, adjusted, strict=True)]


def _own_files(unread: Sequence[str], analysis: Analysis, rows: Sequence[Row], output_dir: Path) -> list[str]:
    """Return the messages on unreadable files that may be these rows'. Any unknown folder may hold a method's seed."""
    own = {folder for row in analysis.steps_of(rows) for folder in row.folders}

    def lies_in(message: str, models: set[str]) -> bool:
        return any(f"{output_dir / model}{os.sep}" in message for model in models)

    if any(row.is_method for row in rows):
        return [message for message in unread if not lies_in(message, set(analysis.models) - own)]
    return [message for message in unread if lies_in(message, own)]


def _obstacles(column: Column, base: Row, new: Row) -> Iterator[str]:
    scores = []
    for row in (base, new):
        if (score := score_of(column.line, row)) is None:
            yield f"{row.key} has no result."
        elif score.left_out:
            yield f"{', '.join(score.left_out)} of {row.key} has no result like those of the other seeds."
        elif score.measurement is None:
            yield f"{row.key} has no usable records, which the test needs."
        else:
            scores.append((score.basis, score.measurement.images))
    if len(scores) == 2:
        (before, images_before), (after, images_after) = scores
        if before != after or not np.array_equal(images_before, images_after):
            yield f"{new.key} and {base.key} were not scored alike: {after.against(before) or 'other images'}."
    yield from mixed_weights([entry.stored for entry in column.entries])


def _check_power(change: Change, columns: int) -> None:
    """Refuse to pass a column in which the test could not have found the drop."""
    key, error = change.column.key, change.difference.error
    images = len(change.new.measurement.images) if change.new.measurement else 0
    if columns * 2.0 ** (1 - images) >= LEVEL:
        raise UserError(
            f"{key} has too few images to test ({images}), so no drop could be called real. Score more rows, or "
            "name other columns with --column."
        )
    # Student's t at one or two degrees of freedom is so wide that a plain drop could pass.
    if max(len(change.base.seeds), len(change.new.seeds)) > 1 and change.exceeds_margin and error:
        errors = abs(change.difference.value) / error
        if columns * math.erfc(errors / math.sqrt(2)) < _THREE_SIGMA:
            raise UserError(
                f"{key} has too few seeds to test. It drops by {change.drop:.3g}, which is {errors:.1f} standard "
                f"errors, yet with so few seeds p is {change.p:.2g}. Train another seed, or compare two folders."
            )


def _notes(changes: Sequence[Change], base: Row, new: Row) -> Iterator[str]:
    yield from (*base.notes, *new.notes)
    if len(base.models) == len(new.models) == 1 and any(
        row.is_method and row.has_seeds for row in (base, new)
    ):
        yield "Each side has one seed, so the test counts the images alone, and speaks only of these two checkpoints."
    for change in changes:
        key = change.column.key
        if key in (base.selected_on, new.selected_on):
            yield f"{key} chose the steps, so its figures are too good."
        yield from (f"{key}: {mark.meaning}." for mark in (INCOMPLETE, PARTIAL) if mark in change.new.marks)
    yield from mixed_weights([entry.stored for change in changes for entry in change.column.entries])
