"""The arguments that `fetch` and `list` share: names or globs, and config overrides."""

import argparse
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from vlbench.cli.options import add_config_dir
from vlbench.errors import UserError, unknown_name


def parse(parser: argparse.ArgumentParser, argv: list[str], names_help: str) -> argparse.Namespace:
    """The parser's own options, with `patterns`, `overrides` and `config_dirs`."""
    parser.add_argument("words", nargs="*", metavar="NAME | KEY=VALUE", help=names_help)
    add_config_dir(parser)
    options = parser.parse_intermixed_args(argv)
    words = [word.removeprefix("dataset=") for word in options.words]
    options.overrides = [word for word in words if "=" in word and not word.startswith("glob(")]
    options.patterns = [word for word in words if word not in options.overrides]
    return options


def matching(patterns: Iterable[str], names: Collection[str], kind: str) -> list[str]:
    """A pattern is a name, `Attribute_*`, several of those with commas, or Hydra's `glob(...)`."""
    chosen = []
    for pattern in patterns:
        for part in [pattern] if pattern.startswith("glob(") else pattern.split(","):
            found = _matches(part.strip(), names)
            if not found and not set(part) & set("*?[("):
                raise unknown_name(kind, part, names)
            if not found:
                raise UserError(f"{part} matches no {kind}. `vlbench list` shows the names.")
            chosen += found
    return list(dict.fromkeys(chosen))


def _matches(pattern: str, names: Collection[str]) -> list[str]:
    if not pattern.startswith("glob("):
        return [name for name in names if fnmatchcase(name, pattern)]
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        glob = OverridesParser.create().parse_overrides([f"name={pattern}"])[0].value()
        return list(glob.filter(list(names)))  # type: ignore[union-attr]
    except (HydraException, AttributeError) as error:
        raise UserError(
            f"Cannot read {pattern}. Write it as in 'glob(Attribute_*,exclude=*_vaw)'."
        ) from error
