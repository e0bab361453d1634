"""Flags that several commands share."""

import argparse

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
