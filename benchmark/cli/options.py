"""The flags, the help and the arguments that several commands share."""

import argparse
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from vlbench.config import catalog
from vlbench.config.catalog import is_yaml
from vlbench.config.suites import SuiteCell, find_suite, suite_names
from vlbench.errors import UserError, unknown_name

CONFIG_DIR = ("-cd", "--config-dir")


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    """Add `--config-dir`, which may be repeated. The folders arrive as `config_dirs`."""
    parser.add_argument(
        *CONFIG_DIR,
        action="append",
        default=[],
        dest="config_dirs",
        metavar="DIR",
        help="also take configs from DIR/model, DIR/task, DIR/dataset and DIR/suite",
    )


def help_text(command: str) -> str:
    """Return a command's help. It lies with the configs, since its examples name models, tasks and datasets."""
    return (catalog.built_in_folder() / "help" / f"{command}.txt").read_text(encoding="utf-8")


def parse_names(parser: argparse.ArgumentParser, argv: list[str], names_help: str) -> argparse.Namespace:
    """Parse the parser's own options, and add `patterns`, `suites`, `overrides` and `config_dirs`."""
    parser.add_argument("words", nargs="*", metavar="NAME | KEY=VALUE", help=names_help)
    add_config_dir(parser)
    options = parser.parse_intermixed_args(argv)
    words = [word.removeprefix("dataset=") for word in options.words]
    named = [word for word in words if word.startswith("suite=")]
    options.suites = [name for word in named for name in word.removeprefix("suite=").split(",")]
    words = [word for word in words if word not in named]
    options.overrides = [word for word in words if "=" in word and not word.startswith("glob(")]
    options.patterns = [word for word in words if word not in options.overrides]
    return options


def chosen_names(
    options: argparse.Namespace, names: Collection[str], kind: str
) -> tuple[list[str], list[SuiteCell]]:
    """Return the `names` that the patterns match, and the cells of the suites that were named."""
    known, suites, patterns = suite_names(options.config_dirs), list(options.suites), []
    for pattern in options.patterns:
        for part in [pattern] if pattern.startswith("glob(") else map(str.strip, pattern.split(",")):
            is_suite = part in known or is_yaml(part)
            if is_suite:
                suites.append(part)
            elif part not in names and not set(part) & set("*?[("):
                raise unknown_name(kind, part, [*known, *names])
            if part in names or not is_suite:
                patterns.append(part)
    cells = [cell for name in suites for cell in find_suite(name, options.config_dirs).cells]
    return _matching(patterns, names, kind), cells


def _matching(patterns: Iterable[str], names: Collection[str], kind: str) -> list[str]:
    """Return the names that match. A pattern is a name, a glob such as `Attribute_*`, or Hydra's `glob(...)`."""
    found = []
    for pattern in patterns:
        if not (matches := _matches(pattern, names)):
            raise UserError(f"{pattern} matches no {kind}. `vlbench list` shows the names.")
        found += matches
    return list(dict.fromkeys(found))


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
