"""`vlbench report [OUTPUT_DIR]`."""

import argparse

from vlbench import terminal


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "vlbench report",
        description="Turn a folder of results into OUTPUT_DIR/report/index.html: leaderboards with intervals, "
        "paired tests, charts, samples, and the tables as CSV, Markdown and LaTeX.",
    )
    parser.add_argument(
        "output_dir", nargs="?", default="output", metavar="OUTPUT_DIR", help="also written output_dir=DIR"
    )
    options = parser.parse_args(argv)

    from vlbench.report import build_report

    terminal.out().print(f"Report: {build_report(options.output_dir.removeprefix('output_dir='))}")
    return 0
