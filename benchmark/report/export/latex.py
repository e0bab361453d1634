"""A sheet as LaTeX that fits the page of the article class.

Widths are estimated from above, in points. assets/latex.js does the same for a table that is arranged on the page.
"""

import math
import re
from collections.abc import Sequence
from itertools import zip_longest

from vlbench.report.export.sheets import Cell, Sheet
from vlbench.report.wording import one_line

Stack = list[tuple[str, float]]
"""The lines of a cell, each as LaTeX and with its width."""

ESCAPES = {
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
    "⊂": r"$\subset$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "§": r"\S{}",
    "°": r"\textdegree{}",
    "±": r"$\pm$",
    "−": "$-$",
    "↓": r"$\downarrow$",
    "△": r"$\bigtriangleup$",
    "▽": r"$\bigtriangledown$",
    "–": "--",
}
_PAGE, _SHRUNK_PAGE, _ONE_OF_TWO_COLUMNS, _GAP = 345, 620, 225, 8
_TEXT, _CHANGE, _TINY = 9, 7.6, 6.6
_WIDEST_NAME, _WIDEST_HEADING = 110, 54
_PAGE_LINES, _LEAST_LINES, _LETTERS_A_LINE = 44, 20, 85
_SHRINK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def latex(sheet: Sheet) -> str:
    """Cells are one line if all fit so. Otherwise they are stacked, and the table is cut into parts that fit."""
    rows = [sheet.header, *(row for block in sheet.blocks for row in block)]
    stacks = [[_inline(cell) for cell in row] for row in rows]
    if sum(_widths(stacks)) > _PAGE:
        stacks = [
            [_stacked(name, _WIDEST_NAME), *(_stacked(c, _WIDEST_HEADING) for c in cells)]
            for name, *cells in rows
        ]
    widths, legend = _widths(stacks), " ".join(sheet.legend)
    shrinks = sheet.may_shrink and sum(widths) > _PAGE
    room = max(_LEAST_LINES, _PAGE_LINES - len(legend) // _LETTERS_A_LINE)
    if shrinks:  # It gets lower as well, though by less than the estimate of its width says.
        room = max(room, math.floor(room * 0.7 * min(sum(widths), _SHRUNK_PAGE) / _PAGE))
    ruled = [at == 0 for block in sheet.blocks for at in range(len(block))]
    tabulars = []
    for columns in _runs(widths[1:], (_SHRUNK_PAGE if shrinks else _PAGE) - widths[0]):
        chosen = [[row[0], *(row[at + 1] for at in columns)] for row in stacks]
        header, body = (
            _lines(chosen[0], from_below=True),
            [_lines(row, from_below=False) for row in chosen[1:]],
        )
        for part in _runs([len(lines) for lines in body], room - len(header)):
            lines = [line for at in part for line in [r"\midrule"] * (ruled[at] or at == part[0]) + body[at]]
            begin = [_SHRINK] * shrinks + [rf"\begin{{tabular}}{{l{'r' * len(columns)}}}", r"\toprule"]
            tabulars.append(
                [*begin, *header, *lines, r"\bottomrule", rf"\end{{tabular}}{'}' * shrinks}\par\medskip"]
            )
    floats = _runs([len(tabular) - 3 for tabular in tabulars], room)
    kind = "table*" if sum(widths) > _ONE_OF_TWO_COLUMNS else "table"
    text = [
        rf"% Needs \usepackage{{booktabs{',graphicx' * shrinks}}}.",
        *(f"% {one_line(n)}" for n in sheet.notes),
    ]
    for number, own in enumerate(floats, 1):
        caption = _prose(sheet.heading + f", part {number} of {len(floats)}" * (len(floats) > 1))
        text += [rf"\begin{{{kind}}}", r"\centering\small\sloppy\setlength{\tabcolsep}{4pt}"]
        text += [rf"\caption{{{caption}}}\smallskip", *(line for at in own for line in tabulars[at])]
        text += [rf"\parbox{{\linewidth}}{{\raggedright\footnotesize {_prose(legend)}}}", rf"\end{{{kind}}}"]
    return "\n".join(text) + "\n"


def _escape(text: str) -> str:
    return "".join(ESCAPES.get(letter, letter) for letter in one_line(text))


def _prose(text: str) -> str:
    """A line may break inside a long name."""
    words = one_line(text).split(" ")
    return " ".join(r"\allowbreak{}".join(map(_escape, _wrapped(word, _TEXT, 150))) for word in words)


def _width(text: str, size: float) -> float:
    def em(letter: str) -> int:
        if letter in " .,:;!'il()[]-":
            return 40
        if letter in "0123456789–" or ("a" <= letter <= "z" and letter not in "mw"):
            return 58
        return 82 if "A" <= letter <= "Z" and letter not in "MW" else 106

    return math.ceil(size * sum(map(em, text)) / 100)


def _wrapped(text: str, size: float, limit: float) -> list[str]:
    """Lines break after a space, `_`, `-` or `/`, and inside a word only if it is too long by itself."""
    lines = [""]
    for word in re.findall(r"[^ _/-]+[ _/-]?|[ _/-]", text):
        for piece in [word] if _width(word.rstrip(), size) <= limit * 1.5 else word:
            if lines[-1] and _width((lines[-1] + piece).rstrip(), size) > limit:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def _parts(cell: Cell, texts: Sequence[str], smalls: Sequence[str]) -> Stack:
    form = r"\textbf{%s}" if cell.bold else "%s"
    signs = rf"\textsuperscript{{{_escape(cell.signs)}}}" if cell.signs else ""
    stack = [
        (
            form % _escape(text) + signs,
            _width(text, _TEXT + cell.bold) + _width(cell.signs, _TEXT),
        )
        for text in texts
    ]
    stack += [(rf"{{\tiny {_escape(small)}}}", _width(small, _TINY)) for small in smalls if small]
    return stack + [(rf"{{\scriptsize {_escape(cell.change)}}}", _width(cell.change, _CHANGE))] * bool(
        cell.change
    )


def _inline(cell: Cell) -> Stack:
    parts = _parts(cell, [cell.text], [cell.small])
    return [(" ".join(text for text, _ in parts), sum(width + 4 for _, width in parts) - 4)]


def _stacked(cell: Cell, limit: float) -> Stack:
    return _parts(cell, _wrapped(cell.text, _TEXT, limit), _wrapped(cell.small, _TINY, limit))


def _widths(rows: Sequence[Sequence[Stack]]) -> list[float]:
    return [_GAP + max(width for stack in column for _, width in stack) for column in zip(*rows, strict=True)]


def _runs(sizes: Sequence[float], room: float) -> list[list[int]]:
    """The indices in order, cut wherever the next would not fit."""
    runs: list[list[int]] = [[]]
    for index, size in enumerate(sizes):
        if runs[-1] and sum(sizes[at] for at in runs[-1]) + size > room:
            runs.append([])
        runs[-1].append(index)
    return runs


def _lines(row: Sequence[Stack], from_below: bool) -> list[str]:
    way = -1 if from_below else 1
    lines = zip_longest(*([text for text, _ in stack][::way] for stack in row), fillvalue="")
    *inner, last = [" & ".join(line) for line in lines][::way]
    # A cell's own lines are closer to each other than to the next row's.
    return [*(line + r" \\[-2pt]" for line in inner), last + r" \\" + "[1pt]" * bool(inner)]
