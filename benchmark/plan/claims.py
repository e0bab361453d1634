"""Refusing two cells that would write the same files."""

from contextlib import suppress
from pathlib import Path

from vlbench.errors import UserError
from vlbench.storage.cache import key_of


class Claims:
    """No two cells of a sweep share a path, even on a file system that ignores case.

    Jobs in other processes see each other's claims through `folder`.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._claims: dict[bytes, str] = {}

    def add(self, result: Path, cell: str) -> None:
        key = key_of(str(result).lower())
        owner = self._claims.setdefault(key, cell)
        if self._folder is not None:
            self._folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), (self._folder / key.hex()).open("x") as file:
                file.write(cell)
            owner = (self._folder / key.hex()).read_text()  # A cluster may start the same job again.
        if owner != cell:
            raise UserError(
                f"Another cell of this sweep writes {result}. Give each model and dataset its own name."
            )
