"""Reading what a command line and its config file ask for."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from vlbench.config.composer import PRIMARY, Composer
from vlbench.config.overrides import Axis, single
from vlbench.config.secrets import HIDDEN, Concealer, swept_without_secrets, without_secrets
from vlbench.config.settings import Settings
from vlbench.config.values import literal
from vlbench.distributed.launching import uses_sweeper_plugin
from vlbench.errors import UserError
from vlbench.interfaces.task import Config
from vlbench.plan.grid import Grid, reloads_model

_USUAL_FOLDER = "${output_dir}/.hydra/${now:"


@dataclass(frozen=True)
class FirstCell:
    """The first cell that has a config. It gives the keys that all cells share."""

    config: Config
    settings: Settings
    lines: list[str]
    """The cell's overrides, with their secrets concealed."""


@dataclass(frozen=True)
class Command:
    grid: Grid
    sweep: bool
    base: DictConfig
    """Hydra's own composition of the fixed choices, for its `hydra` node."""
    line: str
    """The command as a shell takes it, without its secrets."""

    def first_cell(self, concealer: Concealer) -> FirstCell:
        """Return the first cell that has a config. If none has, raise the first cell's error."""
        composer, errors = self.grid.composer, []
        for point in self.grid.points(sample=True):
            try:
                draft = point.draft(composer)
                config = point.config(composer, draft=draft)
                settings = Settings.from_config(config)
            except UserError as error:
                errors.append(error.with_traceback(None))
                continue
            composer.creates_folders = not settings.dry_run
            lines = concealer.lines(draft.overrides)
            if str(config["output_dir"]).startswith("~"):  # Hydra would make a folder named '~' for its logs.
                lines += concealer.lines(single(composer.parse([f"output_dir={settings.output_dir}"])))
            return FirstCell(config, settings, lines)
        raise errors[0]

    def record_folder(self, first: FirstCell) -> Path:
        """Return the folder for the command's record. Only a folder of the user's own needs Hydra to compose."""
        key = "sweep" if self.sweep else "run"
        node: Any = OmegaConf.to_container(self.base.hydra[key])
        if not str(node["dir"]).startswith(_USUAL_FOLDER):
            return Path(self.grid.composer.whole(first.lines).hydra[key].dir)
        self.base.output_dir = literal(first.settings.output_dir)
        return Path(self.base.hydra[key].dir)


def read_command(
    arguments: Sequence[str], config_dirs: Sequence[str | Path], config_name: str, multirun: bool
) -> Command:
    """Parse a command's overrides into its grid. A suite is a sweep, with or without `multirun`."""
    composer = Composer(config_dirs, config_name)
    typed = composer.parse(arguments)
    axes = sorted(typed, key=lambda axis: not reloads_model(axis))
    fixed = [axis.values[0] for axis in axes if not axis.swept and axis.key != "suite"]
    base = composer.whole([str(o.input_line) for o in fixed if o.is_hydra_override() or composer.chooses(o)])
    sweep = multirun or base.hydra.mode == RunMode.MULTIRUN
    if sweep and not uses_sweeper_plugin(base) and base.hydra.sweeper.params:
        axes = [
            *composer.parse([f"{key}={value}" for key, value in base.hydra.sweeper.params.items()]),
            *axes,
        ]
    grid = Grid(composer, axes)
    if not sweep:
        single(grid.axes)
    grid.refuse_unused_options()
    composer.mode = RunMode.MULTIRUN if sweep or grid.suites else RunMode.RUN
    flags = [
        *(["-m"] if multirun else []),
        *(word for folder in config_dirs for word in ("--config-dir", str(folder))),
        *(["--config-name", config_name] if config_name != PRIMARY else []),
    ]
    line = shlex.join(["vlbench", *flags, *map(_without_secrets, typed)])
    return Command(grid, composer.mode is RunMode.MULTIRUN, base, line)


def _without_secrets(axis: Axis) -> str:
    values = [] if axis.continuous else [override.value() for override in axis.values]
    hide = swept_without_secrets if axis.swept else without_secrets
    if all(hide(value, axis.key) == value for value in values):
        return axis.argument
    return f"{axis.argument.partition('=')[0]}={HIDDEN}"
