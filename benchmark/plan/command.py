"""What a command line and its config file ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from vlbench.config.composer import Composer
from vlbench.config.overrides import single
from vlbench.config.secrets import Concealer
from vlbench.config.settings import Settings
from vlbench.config.values import literal
from vlbench.distributed.launching import has_own_sweeper
from vlbench.errors import UserError
from vlbench.interfaces.task import Config
from vlbench.plan.grid import Grid, loads

_USUAL_FOLDER = "${output_dir}/.hydra/${now:"


@dataclass(frozen=True)
class FirstCell:
    """The first cell that has a config. It gives the keys that all share."""

    config: Config
    settings: Settings
    lines: list[str]
    """Its overrides, as Hydra may see them."""


@dataclass(frozen=True)
class Command:
    grid: Grid
    sweep: bool
    base: DictConfig
    """Hydra's own composition of the fixed choices, for its `hydra` node."""

    def first_cell(self, concealer: Concealer) -> FirstCell:
        """Where no cell has a config, the first one's error ends the command."""
        composer, errors = self.grid.composer, []
        for point in self.grid.points(sample=True):
            try:
                draft = point.draft(composer)
                config = point.config(composer, draft=draft)
                settings = Settings.from_config(config)
            except UserError as error:
                errors.append(error.with_traceback(None))
                continue
            lines = concealer.lines(draft.overrides)
            if str(config["output_dir"]).startswith("~"):  # Hydra would make a folder named '~' for its logs.
                lines += concealer.lines(single(composer.parse([f"output_dir={settings.output_dir}"])))
            return FirstCell(config, settings, lines)
        raise errors[0]

    def record_folder(self, first: FirstCell) -> Path:
        key = "sweep" if self.sweep else "run"
        node: Any = OmegaConf.to_container(self.base.hydra[key])
        if not str(node["dir"]).startswith(_USUAL_FOLDER):
            return Path(self.grid.composer.whole(first.lines).hydra[key].dir)
        self.base.output_dir = literal(first.settings.output_dir)
        return Path(self.base.hydra[key].dir)


def read_command(
    arguments: Sequence[str], config_dirs: Sequence[str | Path], config_name: str, multirun: bool
) -> Command:
    """A suite is a sweep, with or without `multirun`."""
    composer = Composer(config_dirs, config_name)
    axes = sorted(composer.parse(arguments), key=lambda axis: not loads(axis))
    fixed = [axis.values[0] for axis in axes if not axis.swept and axis.key != "suite"]
    base = composer.whole([str(o.input_line) for o in fixed if o.is_hydra_override() or composer.chooses(o)])
    sweep = multirun or base.hydra.mode == RunMode.MULTIRUN
    if sweep and not has_own_sweeper(base) and base.hydra.sweeper.params:
        axes = [
            *composer.parse([f"{key}={value}" for key, value in base.hydra.sweeper.params.items()]),
            *axes,
        ]
    suite = base.get("suite") or []
    grid = Grid(
        composer, axes, list(map(str, suite)) if OmegaConf.is_list(suite) or not suite else [str(suite)]
    )
    if not sweep:
        single(grid.axes)
    grid.refuse_unused_options()
    return Command(grid, sweep or bool(grid.suites), base)
