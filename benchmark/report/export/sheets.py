"""A table as it is exported: its cells as text, with all that the page says around it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vlbench.analysis.comparison import Line
from vlbench.report import legends, wording
from vlbench.report.boards import Board

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!@:]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Cell:
    text: str
    small: str = ""
    """An interval, or a remark on a name."""
    signs: str = ""
    change: str = ""
    bold: bool = False


@dataclass(frozen=True)
class Sheet:
    heading: str
    header: Sequence[Cell]
    blocks: Sequence[Sequence[Sequence[Cell]]]
    """Rows, with a rule between one block of them and the next."""
    legend: Sequence[str]
    notes: Sequence[str] = ()
    """The runs' own, which are too long for a paper's page."""
    may_shrink: bool = False
    """Whether it is better made smaller than cut in two."""


def sheet_of(board: Board) -> Sheet:
    lines = board.lines
    names = [
        Cell(board.name_of(line) + " (solved blind)" * bool(line.solved_by), wording.shortfall(line))
        for line in lines
    ]

    def plain(name: Cell, values: Sequence[float | None]) -> list[Cell]:
        return [name, *(Cell(wording.points(line, value)) for line, value in zip(lines, values, strict=True))]

    header = [Cell(board.corner), *names]
    blocks = [
        [
            [Cell(model, "blind" * (model in board.blind)), *(_cell(line, model) for line in lines)]
            for model in board.models
        ],
        [plain(Cell(name), values) for name, values in board.baselines.items()],
        [plain(Cell(name, "published"), values) for name, values in board.references.items()],
    ]
    said = []
    if board.kind == "ranking":
        said = [f"Over {wording.extent(lines[0].main)}." * (not lines[0].group), wording.verdict(lines[0])]
    else:
        header, *rows = map(list, zip(header, *(row for block in blocks for row in block), strict=True))
        blocks = [rows]
    legend = [*filter(None, said), *legends.warnings_of(board), *legends.legend_of(board)]
    return Sheet(
        board.heading, header, [block for block in blocks if block], legend, legends.notes_of(board.entries)
    )


def markdown(sheet: Sheet) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", wording.one_line(text))

    def written(cell: Cell) -> str:
        text = f"**{escape(cell.text)}**" if cell.bold else escape(cell.text)
        small = f"({escape(cell.small)})" if cell.small else ""
        return " ".join(filter(None, (text + escape(cell.signs), small, cell.change)))

    header, *rows = ([*map(written, row)] for block in ([sheet.header], *sheet.blocks) for row in block)
    ruler = [":--", *["--:"] * (len(header) - 1)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, ruler, *rows))
    notes = "\n".join(f"- {escape(note)}" for note in sheet.notes)
    return (
        "\n\n".join(
            filter(None, (f"### {escape(sheet.heading)}", table, escape(" ".join(sheet.legend)), notes))
        )
        + "\n"
    )


def _cell(line: Line, model: str) -> Cell:
    if model not in line.scores:
        return Cell("–")
    score = line.scores[model]
    return Cell(
        wording.points(line, score.value),
        wording.span(line, score.interval),
        line.signs(model),
        wording.change(line, model),
        model in line.leaders,
    )
