"""`vlbench report [OUTPUT_DIR]`."""

import argparse

from vlbench import terminal
from vlbench.errors import UserError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "vlbench report",
        description="Turn a folder of results into OUTPUT_DIR/report/index.html: the paper's table, leaderboards "
        "with intervals, paired tests, curves, every record, and the tables as CSV, Markdown and LaTeX.",
        epilog="OUTPUT_DIR/report.yaml can hold the same choices, as base, rows, columns, names, published and photos.",
    )
    add = parser.add_argument
    add("output_dir", nargs="?", default="output", metavar="OUTPUT_DIR", help="also written output_dir=DIR")
    add("--base", metavar="MODEL", help="test each model against this one, and show its change from it")
    add(
        "--row",
        action="append",
        metavar="MODEL",
        help="a row of the paper's table; repeat it, or give a glob",
    )
    add(
        "--column",
        action="append",
        metavar="[TASK/]NAME[/PART]",
        help="likewise a column: a suite or a dataset",
    )
    add("--name", action="append", metavar="KEY=NAME", help="the display name of a row or a column")
    add("--published", action="append", metavar="FILE", help="a CSV file of model, dataset, value and source")
    add("--photos", type=int, metavar="N", help="store up to N pictures, whatever the folder's size")
    options = parser.parse_args(argv)
    names = {}
    for given in options.name or ():
        key, _, names[key] = given.partition("=")
        if not names[key]:
            raise UserError(f"--name {given} gives no display name. Write it as --name {key}=Ours.")

    from vlbench.report import build_report

    folder = options.output_dir.removeprefix("output_dir=")
    page = build_report(
        folder, options.base, options.row, options.column, names or None, options.published, options.photos
    )
    terminal.out().print(f"Report: {page}")
    return 0
