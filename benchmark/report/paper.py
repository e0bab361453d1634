"""The paper's table: a row for each model and a column for each suite, across tasks.

`Paper` holds every row and column that could be chosen. assets/paper.js arranges it as `arranged` does.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from vlbench.analysis.comparison import LEVEL, Line
from vlbench.analysis.scores import MARKS
from vlbench.analysis.series import point_of
from vlbench.analysis.statistics import holm
from vlbench.ordering import natural
from vlbench.report import legends, wording
from vlbench.report.boards import Board
from vlbench.report.export.sheets import Cell, Sheet
from vlbench.report.options import Options, select
from vlbench.results.schema import HEADLINE

WORDS = {
    "heading": "Results",
    "corner": "Model",
    "bold": legends.BOLD,
    "base": legends.BASE,
}
PUBLISHED = " (published)"
"""Ends the key of a published row, which may have the name of one of ours."""
_SEEDS = "± is the standard deviation over seeds. A mean over seeds is not tested."


@dataclass(frozen=True)
class Value:
    value: float
    text: str
    small: str = ""
    signs: str = ""
    group: int | None = None
    """Comparable values share it, and 0 is the main group. None for a published figure."""
    legend: Sequence[str] = ()


@dataclass(frozen=True)
class Column:
    title: str
    small: str
    scale: int
    way: int
    """1 if higher is better, and otherwise -1."""
    values: dict[str, Value]
    """By row."""
    tests: list[tuple[str, str, float, bool]]
    """The better model, the worse, the unadjusted p, and whether the gap is real among all the line's tests."""
    legend: list[str]


@dataclass(frozen=True)
class Choice:
    rows: list[str]
    columns: list[str]
    base: str | None
    names: Mapping[str, str]


@dataclass
class Paper:
    rows: dict[str, str] = field(default_factory=dict)
    """With the remark on each one's name."""
    columns: dict[str, Column] = field(default_factory=dict)
    lines: dict[str, tuple[Board, Line]] = field(default_factory=dict)
    """Behind each column."""


def paper_of(boards: Sequence[Board], seeds: Mapping[str, Sequence[str]]) -> Paper:
    paper = Paper()
    for board in boards:
        entry = board.entries[0]
        # Those that only rate are no rows of a paper's table.
        if board.kind == "categories" or (entry.about.contestant and not entry.swapped):
            continue
        for line in board.lines:
            whole = line.name in (HEADLINE, line.subject)
            key = "/".join([board.task, line.subject, *[line.name] * (not whole)])
            if key not in paper.columns:
                paper.lines[key] = board, line
                paper.columns[key] = _column(board, line, whole, seeds)
    blind = {model for board in boards for model in board.blind}
    published = {
        name: "published" for c in paper.columns.values() for name, v in c.values.items() if v.group is None
    }
    ours = {name for column in paper.columns.values() for name in column.values} - published.keys()
    for name in sorted(ours, key=lambda name: (name in blind, natural(name))):
        paper.rows[name] = f"{len(seeds[name])} seeds" if name in seeds else "blind" * (name in blind)
    paper.rows |= published
    return paper


def choice_of(paper: Paper, options: Options, seeds: Mapping[str, Sequence[str]]) -> Choice:
    """The user's rows and columns. By default, each suite and other dataset, and each model or set of seeds."""
    row_names = {key: [key.removesuffix(PUBLISHED)] for key in paper.rows}
    column_names = {key: [key.partition("/")[2]] for key in paper.columns}
    columns = select("column", options.columns, column_names) or list(dict.fromkeys(_main_columns(paper)))
    merged = {model for members in seeds.values() for model in members}
    usual = [
        key
        for key in sorted(paper.rows, key=lambda key: key != options.base)
        if (key not in merged or key == options.base)
        and any(key in paper.columns[name].values for name in columns)
    ]
    names = {
        key: shown
        for name, shown in options.names.items()
        for key in select("row or column", [name], row_names | column_names)
    }
    return Choice(select("row", options.rows, row_names) or usual, columns, options.base, names)


def arranged(paper: Paper, choice: Choice) -> Sheet:
    columns = [paper.columns[key] for key in choice.columns]
    cells = [_cells(column, choice) for column in columns]
    header = [
        Cell(choice.names.get(key, paper.columns[key].title), paper.columns[key].small)
        for key in choice.columns
    ]
    blocks: list[list[list[Cell]]] = [[], []]
    for row in choice.rows:
        name = Cell(choice.names.get(row, row.removesuffix(PUBLISHED)), paper.rows[row])
        blocks[paper.rows[row] == "published"].append([name, *(own.get(row, Cell("–")) for own in cells)])
    base = choice.base and WORDS["base"].format(choice.names.get(choice.base, choice.base))
    legend = [
        base or WORDS["bold"] * any(cell.bold for own in cells for cell in own.values()),
        *(
            text
            for column in columns
            for row in choice.rows
            if row in column.values
            for text in column.values[row].legend
        ),
        *(text for column in columns for text in column.legend),
    ]
    blocks = [block for block in blocks if block]
    said = list(dict.fromkeys(filter(None, legend)))
    return Sheet(WORDS["heading"], [Cell(WORDS["corner"]), *header], blocks, said, may_shrink=True)


def _cells(column: Column, choice: Choice) -> dict[str, Cell]:
    """The best is that of the chosen rows, and the tests against the base are adjusted for just those."""
    values = {row: column.values[row] for row in choice.rows if row in column.values}
    rivals = [row for row, value in values.items() if value.group == 0]
    best = max(rivals, key=lambda row: column.way * values[row].value) if len(rivals) > 1 else None
    level = {worse for better, worse, _, real in column.tests if better == best and not (real or choice.base)}
    base = column.values.get(choice.base or "")
    tests = [
        (worse, -1, p) if better == choice.base else (better, 1, p)
        for better, worse, p, _ in column.tests
        if choice.base in (better, worse) and (worse if better == choice.base else better) in values
    ]
    ways = {
        row: way * (p < LEVEL) for (row, way, _), p in zip(tests, holm([p for *_, p in tests]), strict=True)
    }
    cells = {}
    for row, value in values.items():
        bold = best is not None and row in rivals and (value.value == values[best].value or row in level)
        cells[row] = Cell(value.text, value.small, value.signs, bold=bold)
        if base and row != choice.base and value.group == base.group:
            change = (
                wording.signed(value.value - base.value, column.scale)
                + wording.AGAINST_BASE[ways.get(row, 0)]
            )
            cells[row] = replace(cells[row], change=change)
    return cells


def _main_columns(paper: Paper) -> Iterator[str]:
    """The first line of each ranking. A suite of which one dataset was run goes by that dataset."""
    rankings = {
        key: pair
        for key, pair in paper.lines.items()
        if pair[0].kind == "ranking" and pair[1] is pair[0].lines[0]
    }
    means = [(board.task, line.main.basis.datasets) for board, line in rankings.values() if line.is_mean]
    for key, (board, line) in rankings.items():
        datasets = line.main.basis.datasets
        if len(datasets) == 1:
            yield f"{board.task}/{min(datasets)}"
        elif not line.group and not any(task == board.task and line.subject in own for task, own in means):
            yield key


def _column(board: Board, line: Line, whole: bool, seeds: Mapping[str, Sequence[str]]) -> Column:
    title = line.subject if whole else f"{line.subject} {line.label}"
    about = [board.task, line.label * (whole and not line.is_mean), wording.shortfall(line)]
    values = {}
    for name, models in ({model: [model] for model in line.scores} | dict(seeds)).items():
        if (point := point_of(line, models)) is None:
            continue
        marks = [mark for mark in MARKS if any(mark in line.marks(model) for model in point.models)]
        small = wording.span(line, point.interval)
        legend = [legends.INTERVALS * bool(small), *(mark.legend for mark in marks)]
        if name in seeds:
            small = f"± {wording.points(line, point.spread)}" if point.spread is not None else small
            small += f" ({len(point.models)} of {len(models)} seeds)" * (len(point.models) < len(models))
            legend.append(_SEEDS)
        if why := line.why_apart(point.models[0]):
            legend.append(f"≠ {name} on {title}: {why}.")
        group = next(index for index, own in enumerate(line.groups) if point.models[0] in own)
        signs = "".join(mark.sign for mark in marks)
        values[name] = Value(
            point.value, wording.points(line, point.value), small.strip(), signs, group, legend
        )
    for one in line.references:
        legend = [f"Published, and not ranked or tested: {one.source}."]
        values[one.model + PUBLISHED] = Value(one.value, wording.points(line, one.value), legend=legend)
    return Column(
        title=title + " ↓" * (not line.higher_is_better),
        small=", ".join(filter(None, about)),
        scale=line.scale,
        way=1 if line.higher_is_better else -1,
        values=values,
        tests=[(*pair, test.difference.p, test.is_real) for pair, test in line.tests.items()],
        legend=[
            legends.PERCENT * line.percent,
            legends.LOWER * (not line.higher_is_better),
            *(
                f"{title}: {name} scores {wording.points(line, value)}."
                for name, value in line.baselines.items()
            ),
            *(f"{title}: {warning}" for warning in wording.warnings_on(line)),
        ],
    )
