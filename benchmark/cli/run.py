"""`vlbench [-m] KEY=VALUE ...`: one cell, or a grid of them."""

import argparse
import os

from vlbench import terminal
from vlbench.cli import closing, showing
from vlbench.cli.dry_run import preview
from vlbench.cli.options import add_config_dir
from vlbench.config.composer import PRIMARY, short_errors
from vlbench.config.secrets import Concealer, concealing, write_record
from vlbench.distributed import launching
from vlbench.errors import UserError
from vlbench.plan.claims import Claims
from vlbench.plan.command import Command, FirstCell, read_command
from vlbench.plan.entries import builds_lightly, is_built_in
from vlbench.plan.grid import Grid
from vlbench.plan.names import Names
from vlbench.plan.planner import Plan
from vlbench.run.session import Session
from vlbench.run.status import CellStatus
from vlbench.run.sweep import announce, run_plan


def main(argv: list[str]) -> int:
    options = _parser().parse_intermixed_args(argv)
    session, status = Session(), 1
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and {"RANK", "MASTER_ADDR"} <= os.environ.keys():
        from vlbench.distributed import channel as link
        from vlbench.distributed import pool as ranks
        from vlbench.distributed import worker

        ties = link.Link.of_torchrun()
        if ties.rank:
            return worker.serve(ties, int(os.environ.get("LOCAL_RANK", 0)))
        session = Session(team=ranks.Team(ties))
    try:
        with short_errors(), concealing() as concealer:
            status = _command(options, session, concealer)
        return status
    finally:
        session.close(status)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("vlbench", add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    add_config_dir(parser)
    parser.add_argument("-cn", "--config-name", default=PRIMARY)
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("-p", "--package")
    parser.add_argument("--resolve", action="store_true")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument("-i", "--info", nargs="?", const="all", choices=topics)
    return parser


def _command(options: argparse.Namespace, session: Session, concealer: Concealer) -> int:
    command = read_command(options.overrides, options.config_dirs, options.config_name, options.multirun)
    grid = command.grid
    if options.cfg or options.info:
        showing.show(grid, options)
        return 0
    first = command.first_cell(concealer)
    if first.settings.dry_run:
        return preview(_plan(grid, session, Names(grid.axes)), grid.points())
    output_dir = first.settings.output_dir
    try:
        if command.sweep and launching.has_own_sweeper(command.base):
            outcomes = launching.run_sweeper(grid, grid.composer.whole(first.lines), concealer, session)
        else:
            outcomes = _run(command, first, session, concealer)
    except OSError as error:
        if error.errno is None or isinstance(error, BrokenPipeError):
            raise
        raise UserError(
            f"Cannot write to {output_dir}: {error.strerror}. Choose another output_dir."
        ) from error

    if not command.sweep and outcomes[0].headline is None:
        raise UserError(outcomes[0].detail)
    closing.print_outcomes(outcomes, grid.suites)
    scored = any(outcome.headline for outcome in outcomes)
    closing.print_report(outcomes, output_dir, build=command.sweep and scored and first.config["report"])
    return int(not scored or any(outcome.state == "failed" for outcome in outcomes))


def _plan(grid: Grid, session: Session, names: Names) -> Plan:
    return Plan(grid.composer, session, names, grid.suites, Claims())


def _run(command: Command, first: FirstCell, session: Session, concealer: Concealer) -> list[CellStatus]:
    grid, sweep = command.grid, command.sweep
    if (job_per := first.config.get("job_per", "cell")) not in ("cell", "model"):
        raise UserError(f"job_per must be cell or model, not {job_per!r}.")
    points = grid.points()
    if len(points) > 1:
        terminal.err().print(f"Planning {len(points):,} cells.")
    by_hydra = launching.needs_hydra(command.base)
    names = Names(grid.axes, reserve=True)
    plan = _plan(grid, session, names)
    if len(points) > 1 or (sweep and by_hydra):
        plan.add(points, plan.inspector(builds_lightly if by_hydra else is_built_in, here=not by_hydra))
        announce(plan)
    else:  # One cell meets its problems at once.
        plan.add(points, None)
        if sweep and not plan.pending:
            announce(plan)
    if by_hydra:
        launching.launch(plan, grid, grid.composer.whole(first.lines), concealer, sweep, job_per == "model")
    elif plan.pending:
        lines = launching.arguments(grid, concealer) if sweep else first.lines
        write_record(command.record_folder(first), first.config, lines)
        run_plan(plan, sweep, alone=len(points) == 1)
    names.release()
    return [entry.outcome for entry in plan.entries if entry.outcome]
