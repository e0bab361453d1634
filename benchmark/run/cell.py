"""One model, one task and one dataset, built and checked against each other."""

from dataclasses import dataclass
from typing import Any

from vlbench.config import build_dataset, build_task, target_of
from vlbench.engine.core import Engine
from vlbench.errors import MismatchError
from vlbench.interfaces.dataset import Dataset
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Context, Json, Task
from vlbench.run.place import Place
from vlbench.run.session import Session
from vlbench.settings import Settings


@dataclass(frozen=True)
class Cell:
    config: Json
    settings: Settings
    engine: Engine
    task: Task[Any]
    dataset: Dataset[Any]
    model_name: str

    @property
    def context(self) -> Context[Any]:
        return Context(self.engine, self.dataset, self.settings.seed)

    @property
    def place(self) -> Place:
        return Place.of(self.settings.output_dir, self.model_name, self.task.name, self.dataset.name)

    @property
    def label(self) -> str:
        return f"{self.model_name} / {self.task.name} / {self.dataset.name}"


def build_cell(
    config: Json,
    session: Session,
    task: Task[Any] | None = None,
    dataset: Dataset[Any] | None = None,
    model_suffix: str = "",
    dataset_suffix: str = "",
) -> Cell:
    """`task` and `dataset`, if given, stand in for the config's. The suffixes tell a sweep's cells apart."""
    settings = Settings.from_config(config)
    task = task or build_task(config)
    dataset = build_dataset(config) if dataset is None else dataset
    dataset.name += dataset_suffix
    if dataset.kind != task.data_kind:
        raise MismatchError(
            f"The dataset {dataset.name} holds {dataset.kind} data, and the task {task.name} needs "
            f"{task.data_kind} data. `vlbench list` shows the datasets."
        )
    # A user's constructor may load weights, so the class is asked before the object is.
    target = target_of("model", config["model"]) if session.model is None else None
    if isinstance(target, type) and issubclass(target, Model) and not issubclass(target, task.needs):
        raise _lacking(config["model"].get("name") or target.__name__, task)
    engine = session.engine(config)
    if not any(engine.model.can(capability) for capability in task.needs):
        raise _lacking(engine.name, task)
    cell = Cell(config, settings, engine, task, dataset, engine.name + model_suffix)
    task.check(cell.context)
    return cell


def _lacking(model: str, task: Task[Any]) -> MismatchError:
    needs = " or ".join(capability.__name__ for capability in task.needs)
    return MismatchError(
        f"The task {task.name} needs a {needs}, and the model {model} is not one. `vlbench list` shows the models."
    )
