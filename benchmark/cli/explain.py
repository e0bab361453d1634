"""`vlbench explain PHOTO CAPTION ...` and `vlbench explain RESULT.json --id ID`."""

from __future__ import annotations

import argparse
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from vlbench import terminal
from vlbench.cli.options import add_config_dir, help_text
from vlbench.config.building import compose
from vlbench.errors import UserError
from vlbench.interfaces.task import Table
from vlbench.storage.files import replacing

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".pdf": "PDF"}
_OVERRIDE = re.compile(r"(?:\+\+?|~)?(\w+)(?:\.[\w.]+)?=")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "vlbench explain",
        usage="vlbench explain PHOTO CAPTION [CAPTION ...] [--model MODEL] [--out FILE] [KEY=VALUE ...]\n"
        "       vlbench explain RESULT.json --id ID [--out FILE] [KEY=VALUE ...]",
        description="Score captions against a photo, and draw which of its parts speak for which caption. "
        "Or draw that for a row of a stored result.",
        epilog=help_text("explain"),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("source", metavar="PHOTO", type=Path, help="an image, or a result's JSON file")
    parser.add_argument(
        "words",
        metavar="CAPTION",
        nargs="*",
        default=[],
        help="the first is set against the strongest other; KEY=VALUE sets a config key, as for a run",
    )
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        help="a name, names with commas, or in quotes a name and its own KEY=VALUE; may be repeated",
    )
    parser.add_argument("--id", help="the `id` of a row in the result's records")
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default=Path("explanation.png"), help="default: %(default)s"
    )
    add_config_dir(parser)
    options = parser.parse_intermixed_args(argv)
    source, out = options.source.expanduser(), options.out.expanduser()
    _check_target(out, source)

    keys = compose([], options.config_dirs).keys()
    overrides = [word for word in options.words if (found := _OVERRIDE.match(word)) and found[1] in keys]
    captions = [word for word in options.words if word not in overrides]
    if options.id is None and source.suffix.lower() != ".json":
        card = _try_captions(source, captions, options.model, overrides, options.config_dirs)
    elif options.id is None or captions or options.model or source.suffix.lower() != ".json":
        raise UserError("Give either RESULT.json and --id ID, or a photo with its captions and --model.")
    else:
        card = _draw_row(source, options.id, overrides)
    _save(card, out)
    terminal.out().print(f"Wrote {out}")
    return 0


def _try_captions(
    photo: Path, captions: list[str], models: list[str], overrides: list[str], folders: list[str]
) -> Image:
    from vlbench.drawing import format_scores
    from vlbench.explaining.trial import explain_all

    shared = [override for override in overrides if not override.startswith("model=")]
    named = [*models, *(override for override in overrides if override not in shared)]
    choices = [choice for model in named for choice in _choices(model)] or [[]]
    configs = [compose([*choice[:1], *shared, *choice[1:]], folders) for choice in choices]
    found = explain_all([(config, None) for config in configs], photo, captions)
    columns = [format_scores(each.scores) for each in found]
    rows = [[str(number), *cells] for number, cells in enumerate(zip(captions, *columns, strict=True), 1)]
    terminal.print_table(Table("", ["", "caption", *(each.model for each in found)], rows))
    console = terminal.out()
    console.print()
    for each in found:
        console.print(
            f"{each.model}: {each.formula}. Map: {each.method or 'none, since it reads no photos'}."
        )
        if cut := [str(number) for number, truncated in enumerate(each.truncated, 1) if truncated]:
            console.print(f"{each.model} reads only the beginning of caption {', '.join(cut)}.")
    return found.card


def _choices(model: str) -> list[list[str]]:
    """The overrides of each model that one `--model` names."""
    try:
        names, *own = shlex.split(model.removeprefix("model="))
    except ValueError as error:
        raise UserError(f"Cannot read --model {model!r}. Give a name, and then any KEY=VALUE.") from error
    return [[f"model={name}", *own] for name in names.split(",")]


def _draw_row(result: Path, row: str, overrides: list[str]) -> Image:
    from vlbench.explaining.stored import draw_row

    records, card = draw_row(result, row, overrides)
    fields = list(dict.fromkeys(key for record in records for key in record))
    rows = [[key, *(str(record.get(key, "")) for record in records)] for key in fields if key != "id"]
    terminal.print_table(Table("", ["id", *(row for _ in records)], rows))
    return card


def _check_target(out: Path, source: Path) -> None:
    if out.suffix.lower() not in _FORMATS:
        raise UserError(f"--out is {out}. Give a file name that ends in {', '.join(_FORMATS)}.")
    if out.exists() and source.exists() and out.samefile(source):
        raise UserError(f"--out would replace the photo {source}. Give another file name.")


def _save(card: Image, out: Path) -> None:
    try:
        with replacing(out) as scratch:
            # Chroma subsampling would smear coloured text.
            card.save(scratch, _FORMATS[out.suffix.lower()], quality=92, subsampling=0)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror or error}. Choose another --out.") from error
