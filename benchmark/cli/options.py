"""Flags and help that several commands share."""

import argparse

from vlbench.config import catalog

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
