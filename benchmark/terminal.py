"""What the user sees while a command runs. Text is never read as markup."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from vlbench.interfaces.task import Table

_LOG_EVERY = 30.0
_UNWRAPPED = 400


def out() -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def err() -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_table(table: Table, fold: bool = True) -> None:
    """Without `fold` the terminal wraps long rows itself, so that a path in one can still be copied."""
    from rich import box
    from rich.table import Table as RichTable
    from rich.text import Text

    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in table.header:
        shown.add_column(Text(heading), overflow="fold")
    for row in table.rows:
        shown.add_row(*map(Text, row))
    console = out()
    if not (fold and console.is_terminal):
        console.width = _UNWRAPPED
    console.print()
    if table.title:
        console.print(table.title, style="bold")
    for segments in console.render_lines(shown, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield `advance(n)`. A terminal gets a bar; a log file gets a line now and then."""
    console = err()
    if not console.is_terminal:
        yield _line_now_and_then(console, description, total)
        return
    from rich import progress as bars

    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        job = bar.add_task(description, total=total)
        yield lambda count: bar.advance(job, count)


def _line_now_and_then(console: Console, description: str, total: int | None) -> Callable[[int], None]:
    done, due = 0, time.monotonic() + _LOG_EVERY

    def advance(count: int) -> None:
        nonlocal done, due
        done += count
        if time.monotonic() >= due:
            console.print(f"{description}: {done}/{total or '?'}")
            due = time.monotonic() + _LOG_EVERY

    return advance
