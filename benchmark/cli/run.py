"""`vlbench [-m] KEY=VALUE ...`: one cell, or a sweep of them, through Hydra."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.types import Override
from hydra.types import RunMode

from vlbench import catalog, terminal
from vlbench.cli import closing
from vlbench.cli.jobs import CellJob
from vlbench.cli.sweep import loading_order, suffixes
from vlbench.composer import PRIMARY, Composer, short_errors
from vlbench.errors import UserError
from vlbench.run.session import Session


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("vlbench", add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cd", "--config-dir", action="append", default=[])
    parser.add_argument("-cn", "--config-name", default=PRIMARY)
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("-p", "--package")
    parser.add_argument("--resolve", action="store_true")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument("-i", "--info", nargs="?", const="all", choices=topics)
    options = parser.parse_intermixed_args(argv)

    session, status = Session(), 1
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and {"RANK", "MASTER_ADDR"} <= os.environ.keys():
        from vlbench.run import link, ranks, worker

        ties = link.Link.of_torchrun()
        if ties.rank:
            return worker.serve(ties, int(os.environ.get("LOCAL_RANK", 0)))
        session = Session(team=ranks.Team(ties))
    try:
        with short_errors():
            status = _run(options, session)
        return status
    finally:
        session.close(status)


def _run(options: argparse.Namespace, session: Session) -> int:
    composer = Composer(options.config_dir)
    hydra, name = composer.hydra, options.config_name
    overrides = loading_order(composer.parse(options.overrides))
    lines = _lines(overrides)
    if options.cfg:
        hydra.show_cfg(name, lines, options.cfg, options.package, options.resolve)
        return 0
    if options.info:
        hydra.show_info(options.info, name, lines)
        return 0

    if any(o.key_or_group == "output_dir" and o.is_sweep_override() for o in overrides):
        raise UserError("A sweep has one output_dir. Its cells are told apart by their folders' names.")
    base = hydra.compose_config(name, lines, RunMode.MULTIRUN)
    for group in catalog.GROUPS:
        if group not in {override.key_or_group for override in overrides}:
            composer.refuse_shadowed(group, str(base.hydra.runtime.choices.get(group)))
    output_dir = Path(str(base.output_dir)).expanduser()
    sweep = options.multirun or base.hydra.mode == RunMode.MULTIRUN
    if str(base.output_dir).startswith("~"):  # Hydra would make a folder named '~' for its logs.
        lines += _lines(composer.parse([f"output_dir={output_dir}"]))
    try:
        if sweep:
            in_config = composer.parse(
                [f"{k}={v}" for k, v in (base.hydra.sweeper.get("params") or {}).items()]
            )
            job = CellJob(session, suffixes([*in_config, *overrides]))
            batches = hydra.multirun(name, job, lines)
            outcomes = [returned.return_value for batch in batches for returned in batch]
        else:
            outcomes = [hydra.run(name, CellJob(session), lines).return_value]
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno is None:
            raise
        raise UserError(
            f"Cannot write to {output_dir}: {error.strerror}. Choose another output_dir."
        ) from error
    except Exception as error:
        if not type(error).__module__.startswith("submitit"):
            raise
        raise UserError(
            f"A job died or was cancelled; its log is below {output_dir / '.hydra'}. Finished cells are kept, "
            f"and the same command goes on from there. {str(error).strip().splitlines()[0]}"
        ) from error

    if not sweep and outcomes[0].result is None:
        raise UserError(outcomes[0].detail)
    closing.print_outcomes(outcomes)
    states = {outcome.state for outcome in outcomes}
    if sweep and "done" in states and base.report:
        from vlbench.report import build_report

        terminal.out().print(f"\nReport: {build_report(output_dir)}")
    return int("failed" in states or "done" not in states)


def _lines(overrides: Sequence[Override]) -> list[str]:
    return [str(override.input_line) for override in overrides]
