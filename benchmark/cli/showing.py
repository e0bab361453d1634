"""`--cfg` and `--info`: showing configs in place of running them."""

import argparse
from typing import Any

from omegaconf import OmegaConf

from vlbench import terminal
from vlbench.errors import UserError
from vlbench.interfaces.task import Json
from vlbench.plan.grid import Grid


def show(grid: Grid, options: argparse.Namespace) -> None:
    """`--cfg job` gives a YAML document for each cell. Hydra's own node and `--info` are those of the first."""
    composer = grid.composer
    drafts = [(point, point.draft(composer)) for point in grid.points(sample=True)]
    if options.info:
        composer.hydra.show_info(options.info, composer.config_name, drafts[0][1].lines)
    elif options.cfg != "job":
        composer.hydra.show_cfg(
            composer.config_name, drafts[0][1].lines, options.cfg, options.package, options.resolve
        )
    else:
        for number, (point, draft) in enumerate(drafts):
            if len(drafts) > 1:
                print(terminal.plain(f"---\n# {number + 1} of {len(drafts)}: {' '.join(draft.lines)}"))
            resolved = point.config(composer, number, draft) if options.resolve else None
            print(_yaml(resolved or draft.config | {"suite": point.suite}, options.package), end="")


def _yaml(config: Json, package: str | None) -> str:
    node: Any = config
    if package in (None, "_global_"):
        return OmegaConf.to_yaml(node)
    for key in str(package).split("."):
        if not isinstance(node, dict) or key not in node:
            raise UserError(f"The config has no {package}. Leave --package out to see all of it.")
        node = node[key]
    return (
        f"# @package {package}\n{OmegaConf.to_yaml(node)}" if isinstance(node, dict | list) else f"{node}\n"
    )
