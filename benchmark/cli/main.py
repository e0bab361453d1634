"""The entry point: picks the subcommand, and turns a user's mistake into one message."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from vlbench import catalog, terminal
from vlbench.cli.options import CONFIG_DIR
from vlbench.errors import UserError, unknown_name

_COMMANDS = {
    "list": "listing",
    "check": "check",
    "fetch": "fetch",
    "explain": "explain",
    "report": "report",
    "cache": "cache",
}

HELP = """\
vlbench scores vision-language models on benchmarks and shows where they fail.

usage: vlbench [-m] [--config-dir DIR] [KEY=VALUE ...]
       vlbench COMMAND ...

  vlbench                                     SigLIP on the built-in demo
  vlbench model=clip task=itc dataset=Attribute_color_vaw data_root=data
  vlbench -m model=clip,albef task=itc,itm dataset='glob(Attribute_*)'
  vlbench task=itc dataset=custom dataset.path=pairs.csv
  vlbench task=pixar model=predictions model.path=DIR dataset=pixar dataset.root=DIR

commands (each has --help):
  list                  the models, tasks and datasets, and which data is ready
  fetch DATASET         download a dataset's annotations and photos
  check MODEL           test a wrapper
  judge                 judge one diagram against a reference
  report [OUTPUT_DIR]   build the report from results
  cache                 show or clear the cache

keys:
  model, task, dataset  siglip, itc, demo; model.KEY=... sets one of the model's options
  data_root             data, or $VLBENCH_DATA
  output_dir            output
  num_samples           5 right and 5 wrong cases are drawn
  max_items             score only the first rows
  on_missing            error; skip leaves out rows without a readable image, and counts them
  device, devices       auto; a list such as [0,1] or [cpu,cpu] shards the run
  precision             fp32, bf16 or fp16
  batch_size, seed      auto, 0
  cache_dir             your cache folder; null turns the cache off
  overwrite             false; true may replace a result of other weights or over more items
  report                true; a sweep ends by building the report

options:
  -m, --multirun        sweep over the values given as a,b or glob(...)
  -cd, --config-dir DIR also take configs from DIR/model, DIR/task and DIR/dataset
  -cn, --config-name N  start from DIR/N.yaml, which has `defaults: [config, _self_]`
  -c, --cfg job         show the config and run nothing (or: hydra, all; add --resolve)
  -i, --info [TOPIC]    show Hydra's search path, defaults and plugins
  --version, -h, --help
"""


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with terminal.plain_warnings():
            return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except UserError as error:
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        print(terminal.plain(f"Error: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from where this one stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # As in `vlbench list | head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except SystemExit as stop:  # From argparse.
        return stop.code if isinstance(stop.code, int) else 1


def _dispatch(arguments: list[str]) -> int:
    first = arguments[0] if arguments else "-"
    # `vlbench --config-dir DIR check mine` is as natural as the other order.
    if first in CONFIG_DIR and len(arguments) > 2 and arguments[2].isalpha():
        return _dispatch([*arguments[2:], "--config-dir", arguments[1]])
    if first in _COMMANDS:
        return int(import_module(f"vlbench.cli.{_COMMANDS[first]}").main(arguments[1:]))
    added = catalog.entries("command") if first.isalpha() else {}
    if first in added:
        from vlbench.config import function_in

        return int(function_in(added[first])(arguments[1:]))
    if first == "help" or {"-h", "--help"} & set(arguments):
        print(HELP, end="")
        return 0
    if first == "--version":
        from importlib.metadata import version

        print(f"vlbench {version('vlbench')}")
        return 0
    if first.isalpha():
        raise unknown_name("command", first, [*_COMMANDS, *added])
    from vlbench.cli import run

    return run.main(arguments)
