"""`vlbench [-m] KEY=VALUE ...`: one cell, or a grid of them."""

import argparse
import os
from pathlib import Path

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from vlbench import terminal
from vlbench.cli import closing, showing
from vlbench.cli.options import add_config_dir
from vlbench.composer import PRIMARY, Composer
from vlbench.composer.errors import short_errors
from vlbench.composer.overrides import single
from vlbench.errors import UserError
from vlbench.grid import launching
from vlbench.grid.cells import Grid, loads
from vlbench.grid.claims import Claims
from vlbench.grid.entries import builds_lightly, is_built_in
from vlbench.grid.names import Names
from vlbench.grid.outcomes import Outcome
from vlbench.grid.plan import Plan
from vlbench.grid.preview import preview
from vlbench.grid.record import Concealer, concealing, write_record
from vlbench.grid.running import announce, run_plan
from vlbench.interfaces.task import Json
from vlbench.run.session import Session
from vlbench.settings import Settings


def main(argv: list[str]) -> int:
    options = _parser().parse_intermixed_args(argv)
    session, status = Session(), 1
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and {"RANK", "MASTER_ADDR"} <= os.environ.keys():
        from vlbench.run import link, ranks, worker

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
    grid, sweep, own_sweeper = _grid(options)
    grid.refuse_unused_options()
    if options.cfg or options.info:
        showing.show(grid, options)
        return 0
    config, lines = _first_cell(grid, concealer)
    if Settings.from_config(config).dry_run:
        return preview(_plan(grid, session, Names(grid.axes)), grid.points())
    output_dir = Path(str(config["output_dir"])).expanduser()
    try:
        if own_sweeper:
            outcomes = launching.run_sweeper(grid, grid.composer.whole(lines), concealer, session)
        else:
            outcomes = _run(grid, session, concealer, sweep, config, lines)
    except OSError as error:
        if error.errno is None or isinstance(error, BrokenPipeError):
            raise
        raise UserError(
            f"Cannot write to {output_dir}: {error.strerror}. Choose another output_dir."
        ) from error

    if not sweep and outcomes[0].headline is None:
        raise UserError(outcomes[0].detail)
    closing.print_outcomes(outcomes, grid.suites)
    scored = any(outcome.headline for outcome in outcomes)
    closing.print_report(outcomes, output_dir, build=sweep and scored and config["report"])
    return int(not scored or any(outcome.state == "failed" for outcome in outcomes))


def _grid(options: argparse.Namespace) -> tuple[Grid, bool, bool]:
    """The grid of the command line and the config file, whether it is a sweep, and whether a plugin sweeps it."""
    composer = Composer(options.config_dirs, options.config_name)
    axes = sorted(composer.parse(options.overrides), key=lambda axis: not loads(axis))
    fixed = [axis.values[0] for axis in axes if not axis.swept and axis.key != "suite"]
    base = composer.whole([str(o.input_line) for o in fixed if o.is_hydra_override() or composer.chooses(o)])
    sweep = options.multirun or base.hydra.mode == RunMode.MULTIRUN
    own_sweeper = sweep and launching.has_own_sweeper(base)
    if sweep and not own_sweeper:
        axes = [*composer.parse([f"{key}={value}" for key, value in _params(base).items()]), *axes]
    suite = base.get("suite")
    grid = Grid(
        composer, axes, [] if suite is None else list(map(str, [suite] if isinstance(suite, str) else suite))
    )
    if not sweep:
        single(grid.axes)
    return grid, sweep or bool(grid.suites), own_sweeper


def _params(base: DictConfig) -> Json:
    params = base.hydra.sweeper.get("params")
    return OmegaConf.to_container(params, resolve=True) if params else {}  # type: ignore[return-value]


def _first_cell(grid: Grid, concealer: Concealer) -> tuple[Json, list[str]]:
    """The config of the first cell that has one, for the keys that all share, and its overrides for Hydra."""
    errors = []
    for point in grid.points(sample=True):
        try:
            draft = point.draft(grid.composer)
            config = point.config(grid.composer, draft=draft)
            Settings.from_config(config)
        except UserError as error:
            errors.append(error.with_traceback(None))
            continue
        lines = concealer.lines(draft.overrides)
        if str(config["output_dir"]).startswith("~"):  # Hydra would make a folder named '~' for its logs.
            home = grid.composer.parse([f"output_dir={Path(config['output_dir']).expanduser()}"])
            lines.append(str(home[0].values[0].input_line))
        return config, lines
    raise errors[0]


def _plan(grid: Grid, session: Session, names: Names) -> Plan:
    return Plan(grid.composer, session, names, grid.suites, Claims())


def _run(
    grid: Grid, session: Session, concealer: Concealer, sweep: bool, config: Json, lines: list[str]
) -> list[Outcome]:
    if (job_per := config.get("job_per", "cell")) not in ("cell", "model"):
        raise UserError(f"job_per must be cell or model, not {job_per!r}.")
    points = grid.points()
    if len(points) > 1:
        terminal.err().print(f"Planning {len(points):,} cells.")
    whole = grid.composer.whole(lines)
    by_hydra = launching.needs_hydra(whole)
    names = Names(grid.axes, reserve=True)
    plan = _plan(grid, session, names)
    if len(points) > 1 or (sweep and by_hydra):
        plan.add(points, plan.inspector(builds_lightly if by_hydra else is_built_in, here=not by_hydra))
        announce(plan)
    else:
        plan.add(points, None)
        if sweep and not plan.pending:
            announce(plan)
    if by_hydra:
        launching.launch(plan, grid, whole, concealer, sweep, job_per == "model")
    elif plan.pending:
        folder = Path(whole.hydra.sweep.dir if sweep else whole.hydra.run.dir)
        write_record(folder, config, launching.arguments(grid, concealer) if sweep else lines)
        run_plan(plan, sweep, alone=len(points) == 1)
    names.release()
    return [entry.outcome for entry in plan.entries if entry.outcome]
