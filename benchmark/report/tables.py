"""The tables as CSV, Markdown and LaTeX. In each, a name or a caption stays text."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from vlbench.interfaces.task import Json
from vlbench.report.boards import Board
from vlbench.report.comparison import Line
from vlbench.report.wording import one_line, points, span

_SCORE_COLUMNS = (
    "task dataset figure model rank value low high rows chance blind marks not_comparable solved_blind"
)
_TEST_COLUMNS = "task dataset figure better worse difference low high p adjusted_p real"
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!@:]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # A row that begins with one of these would be read as an option of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "≠": r"$\neq$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "°": r"\textdegree{}",
        "–": "--",
    }
)


def export_board(board: Board, stem: Path) -> None:
    write_scores(stem.with_name(f"{stem.name}.csv"), [(board.task, line) for line in board.lines])
    stem.with_name(f"{stem.name}.md").write_text(_markdown(board), encoding="utf-8")
    stem.with_name(f"{stem.name}.tex").write_text(_latex(board), encoding="utf-8")


def write_scores(path: Path, lines: Sequence[tuple[str, Line]]) -> None:
    """A row for each score of these (task, line) pairs, at full precision."""
    rows = (
        (
            *(task, line.subject, line.label, model, line.rank(model), score.value),
            *(score.interval or (None, None)),
            *(score.basis.rows, line.chance, score.blind, "; ".join(mark.name for mark in line.marks(model))),
            *(line.why_apart(model), line.solved_by is not None),
        )
        for task, line in lines
        for model, score in ((model, line.scores[model]) for group in line.groups for model in group)
    )
    write_csv(path, _SCORE_COLUMNS.split(), rows)


def write_tests(path: Path, lines: Sequence[tuple[str, Line]]) -> None:
    rows = (
        (
            *(task, line.subject, line.label, *pair, test.difference.value),
            *(test.difference.interval or (None, None)),
            *(test.difference.p, test.adjusted_p, test.is_real),
        )
        for task, line in lines
        for pair, test in line.tests.items()
    )
    write_csv(path, _TEST_COLUMNS.split(), rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Without the byte-order mark, Excel misreads UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def flattened(values: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The single values of nested metrics, under dotted names."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        elif not isinstance(value, list):
            yield prefix + name, value


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = one_line(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _markdown(board: Board) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", one_line(text))

    header, *rows = _grid(board, escape, "**{}**", "{} ({})")
    ruler = [":--", *["--:"] * (len(header) - 1)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, ruler, *rows))
    return f"### {escape(board.heading)}\n\n{table}\n\n{escape(_legend(board))}\n"


def _latex(board: Board) -> str:
    def escape(text: str) -> str:
        return one_line(text).translate(_LATEX)

    header, *rows = (
        " & ".join(row) + r" \\" for row in _grid(board, escape, r"\textbf{{{}}}", r"{} {{\tiny {}}}")
    )
    columns = len(board.lines if board.kind == "ranking" else [*board.models, "chance"])
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{escape(f'{board.heading}. {_legend(board)}')}}}",
        rf"\begin{{tabular}}{{l{'r' * columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _grid(board: Board, escape: Callable[[str], str], bold: str, with_interval: str) -> list[list[str]]:
    """The table as on the page, header first. `bold` and `with_interval` are format strings."""

    def cell(line: Line, model: str) -> str:
        if model not in line.scores:
            return escape("–")
        score = line.scores[model]
        text = (bold if model in line.leaders else "{}").format(points(line, score.value))
        text += escape("".join(mark.sign for mark in line.marks(model)))
        return with_interval.format(text, escape(span(line, score.interval))) if score.interval else text

    names = [board.name_of(line) + " (solved blind)" * bool(line.solved_by) for line in board.lines]
    chances = [escape("–") if line.chance is None else points(line, line.chance) for line in board.lines]
    by_model = [
        [board.corner, *map(escape, names)],
        *([escape(model), *(cell(line, model) for line in board.lines)] for model in board.models),
        ["chance", *chances],
    ]
    if board.kind != "ranking":
        return [list(row) for row in zip(*by_model, strict=True)]
    return by_model if any(line.chance is not None for line in board.lines) else by_model[:-1]


def _legend(board: Board) -> str:
    parts = [
        "Fractions are times 100, with 95% intervals resampled by image.",
        *(f"{mark.sign} {mark.name.capitalize()} ({mark.meaning})." for mark in board.marks),
    ]
    if any(line.leaders for line in board.lines):
        parts.insert(1, "The best is in bold, with those that a paired test cannot tell from it.")
    return " ".join(parts)
