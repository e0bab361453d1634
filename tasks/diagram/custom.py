"""A user's own manifest of diagrams."""

import re
from collections.abc import Sequence
from pathlib import Path

from vlbench.data.documents import read_text
from vlbench.data.tables import read_table
from vlbench.errors import UserError
from vlbench.interfaces.dataset import Dataset
from vlbench.tasks.diagram.dataset import Diagram, check_ids, located

_TEXT_FILE = re.compile(r".{1,250}\.(txt|md|tex)|[!-~]{1,250}\.[a-z]{2,8}", re.IGNORECASE)


class Manifest(Dataset[Diagram]):
    """A table of `generated`, `reference`, `context` and `caption`, with an optional `id` and `category`."""

    kind = "diagrams"

    def __init__(self, path: str | Path | None = None, name: str | None = None) -> None:
        self._path = None if path is None else Path(str(path)).expanduser()
        self.name = str(name or (self._path.stem if self._path else "diagram_manifest"))

    def items(self) -> Sequence[Diagram]:
        if self._path is None:
            raise UserError("Set dataset.path to your manifest of generated, reference, context and caption.")
        columns = {
            "id": (),
            "generated": ("generated_path", "generated_image"),
            "reference": ("reference_path", "reference_image"),
            "context": ("source_context", "method"),
            "caption": (),
            "category": (),
        }
        rows = read_table(self._path, columns, optional=("id", "category"))
        check_ids(rows)
        folder = self._path.parent
        return [
            Diagram.of(
                row["id"] or str(index),
                located(folder, row["generated"]),
                located(folder, row["reference"]),
                _context(row["context"], folder, place),
                row["caption"],
                row["category"],
            )
            for index, (place, row) in enumerate(rows)
        ]

    def remedy(self) -> str:
        return "A relative path starts from the manifest's folder."


def _context(cell: str, folder: Path, place: str) -> str:
    """Return the method's text, from the cell or the file that it names. An absent file must not be judged as text."""
    if not _TEXT_FILE.fullmatch(cell):
        return cell
    try:
        text = read_text(located(folder, cell))
    except UserError as error:
        raise UserError(f"{place}: the context is taken for a file's name. {error}") from error
    if not text.strip():
        raise UserError(f"{place}: the context {cell} is empty. Put the method's text in it.")
    return text
