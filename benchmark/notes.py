"""Notes for a result, from code that is too deep in a reader to return them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vlbench import terminal

_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(text: str) -> None:
    """Keep a sentence in the result of the cell at hand. Outside a cell it is printed."""
    notes = _notes.get()
    if notes is None:
        terminal.err().print(text)
    elif text not in notes:
        notes.append(text)


@contextmanager
def collected() -> Iterator[list[str]]:
    """The notes that this thread makes within the block."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)
