"""What Hydra calls for each cell, in this process or in a cluster's job."""

import os
import traceback
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from vlbench import terminal
from vlbench.cli.closing import Outcome
from vlbench.config import resolve
from vlbench.errors import MismatchError, UserError
from vlbench.run.cell import Cell
from vlbench.run.plan import plan_cell
from vlbench.run.runner import run_cell
from vlbench.run.session import Session
from vlbench.store import key_of


@dataclass
class CellJob:
    session: Session
    suffixes: dict[str, str] | None = None
    """None outside a sweep."""

    def __call__(self, config: DictConfig) -> Outcome:
        hydra = HydraConfig.get()
        added = {line: (self.suffixes or {}).get(line, "") for line in hydra.overrides.task}
        of_dataset = {
            line: added.pop(line) for line in list(added) if line.lstrip("+").startswith("dataset.")
        }
        model_suffix, dataset_suffix = "".join(added.values()), "".join(of_dataset.values())
        model, task, dataset = (
            str(hydra.runtime.choices.get(group)) for group in ("model", "task", "dataset")
        )
        names = (model + model_suffix, task, dataset + dataset_suffix)
        try:
            cell = plan_cell(
                resolve(config), self.session, model_suffix=model_suffix, dataset_suffix=dataset_suffix
            )
            names = (cell.model_name, cell.task.name, cell.dataset.name)
            if self.suffixes is not None:
                _claim(cell, Path(hydra.runtime.output_dir))
            facts = ", ".join(
                f"{key}: {value}"
                for key, value in cell.engine.model.describe().items()
                if len(str(value)) < 60
            )
            terminal.err().print(f"{cell.label} ({facts})" if facts else cell.label)
            finished = run_cell(cell, self.session)
        except Exception as error:
            if os.environ.get("HYDRA_FULL_ERROR") == "1":
                raise
            state = "skipped" if isinstance(error, MismatchError) else "failed"
            message = str(error) if isinstance(error, UserError) else traceback.format_exc()
            if self.suffixes is not None:
                terminal.err().print(f"{' / '.join(names)} {state}: {message}")
            return Outcome(names, state, message.strip())
        return Outcome(
            names, "done", str(cell.output.result), finished.result.as_json(), finished.result.tables
        )


def _claim(cell: Cell, job_folder: Path) -> None:
    """No two cells of a sweep share a path, even on a file system that ignores case."""
    claim = job_folder.parent / "claims" / key_of(str(cell.output.result).lower()).hex()
    claim.parent.mkdir(exist_ok=True)
    try:
        with claim.open("x") as file:
            file.write(job_folder.name)
    except FileExistsError:
        if claim.read_text() != job_folder.name:  # A cluster may start the same job again.
            raise UserError(
                f"Another cell of this sweep writes {cell.output.result}. Give each model and dataset its own name."
            ) from None
