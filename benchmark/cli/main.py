"""The entry point: picks the subcommand, and turns a user's mistake into one message."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from vlbench import catalog, terminal
from vlbench.cli.options import CONFIG_DIR
from vlbench.errors import UserError, unknown_name
from vlbench.importing import function_in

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
  vlbench -m model=clip,siglip suite=SugarCrepe,VL-CheckList
  vlbench -m model=clip,albef task=itc,itm dataset='glob(Attribute_*)'
  vlbench -m model=clip 'model.pretrained=glob(runs/*/epoch_*.pt)' suite=SugarCrepe dry_run=true
  vlbench task=itc dataset=custom dataset.path=pairs.csv
  vlbench task=classification dataset=custom dataset.path=FOLDER
  vlbench task=pixar model=predictions model.path=DIR dataset=pixar dataset.root=DIR

commands (each has --help):
  list                  the models, tasks, suites and datasets, and which data is ready
  fetch NAME            download the annotations and photos of a suite or a dataset
  check MODEL           test a wrapper
  explain PHOTO TEXT... score captions, and show where the model finds them
  report [OUTPUT_DIR]   build the report from results
  cache                 show or clear the cache
{commands}
keys:
  model, task, dataset  siglip, itc, demo; model.KEY=... sets one of the model's options
  suite                 a benchmark's name, paper, or your own YAML file: all its cells
  data_root             data, or $VLBENCH_DATA
  output_dir            output
  labels                labels.method=ours is kept in the result, as are swept values
  dry_run               false; true shows the cells, downloads and paid calls, and runs nothing
  overwrite             false, which leaves finished cells alone; true runs and replaces them
  num_samples           5 right and 5 wrong cases are drawn
  explain               false; true adds heat maps to the samples
  max_items             score only the first rows
  on_missing            error; skip leaves out rows without a readable image, and counts them
  device, devices       auto; a list such as [0,1] or [cpu,cpu] shards the run
  precision             fp32, bf16 or fp16
  batch_size, seed      auto, 0
  workers               auto; how many prepare images side by side
  image_memory          4 GB of prepared images are kept for the next model
  cache_dir             your cache folder; null turns the cache off
  job_per               cell; with model, a launcher such as SLURM's loads each model once
  report                true; a sweep ends by building the report

options:
  -m, --multirun        sweep over the values given as a,b or glob(...) of names or of files
  -cd, --config-dir DIR also take configs from DIR/model, DIR/task, DIR/dataset and DIR/suite
  -cn, --config-name N  start from DIR/N.yaml, which has `defaults: [config, _self_]`
  -c, --cfg job         show each cell's config and run nothing (or: hydra, all; add --resolve)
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
        return int(function_in(added[first])(arguments[1:]))
    if first == "help" or {"-h", "--help"} & set(arguments):
        print(HELP.format(commands="".join(map(_described, catalog.entries("command").values()))), end="")
        return 0
    if first == "--version":
        from importlib.metadata import version

        print(f"vlbench {version('vlbench')}")
        return 0
    if first.isalpha():
        raise unknown_name("command", first, [*_COMMANDS, *added])
    from vlbench.cli import run

    return run.main(arguments)


def _described(command: Path) -> str:
    """A line of the help, from the comment that opens the command's config."""
    words = command.read_text(encoding="utf-8").partition("\n")[0].strip("# .")
    return f"  {command.stem:<22}{words[:1].lower()}{words[1:]}\n"
