"""The first step: build a cell, check that it can run, and see whether it is finished. No weights are loaded."""

from collections.abc import Mapping, Sequence
from typing import Any

from vlbench import identity, notes
from vlbench.config.building import READERS, build_task, target_of
from vlbench.config.settings import Settings
from vlbench.config.suites import Suite
from vlbench.engine.matching import reads_images
from vlbench.errors import MismatchError, UserError
from vlbench.interfaces.dataset import Dataset
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Config, Context, Task
from vlbench.results.records import records_bytes
from vlbench.results.schema import Result, read_result
from vlbench.run.cell import Cell
from vlbench.run.session import Session


def plan_cell(
    config: Config,
    session: Session,
    task: Task[Any] | None = None,
    dataset: Dataset[Any] | None = None,
    *,
    model_suffix: str = "",
    dataset_suffix: str = "",
    labels: Mapping[str, Any] | None = None,
    suites: Sequence[Suite] = (),
) -> Cell:
    """`task` and `dataset`, if given, stand in for the config's.

    The suffixes and `labels` tell a sweep's cells apart. A model or a dataset that does not fit the task is a
    `MismatchError`.
    """
    settings = Settings.from_config(config)
    from_objects = any(thing is not None for thing in (session.model, task, dataset))
    with notes.collected() as noted:
        options = (
            None if task else {key: value for key, value in config["task"].items() if key not in READERS}
        )
        task, dataset = plan_data(config, session, task, dataset, dataset_suffix)
        task_key = identity.task_key(task, options)
        engine = session.engine(config)
        if not any(engine.model.can(capability) for capability in task.needs):
            raise _lacking(engine.name, task)
        task.check(Context(engine, dataset, settings.seed))
    return Cell(
        config=config,
        settings=settings,
        engine=engine,
        task=task,
        task_key=task_key,
        dataset=dataset,
        selection=session.selection(dataset, settings, task.needs_images and reads_images(engine.model)),
        model_name=engine.name + model_suffix,
        labels={**(labels or {}), **settings.labels},
        roll_ups=[mean for suite in suites for mean in suite.roll_ups],
        notes=noted,
        from_objects=from_objects,
    )


def finished_result(cell: Cell) -> Result | None:
    """The cell's stored result, if it is whole and running the cell again could not change it."""
    output = cell.output
    if cell.settings.overwrite or cell.from_objects or not output.result.is_file():
        return None
    try:
        result = read_result(output.result)
        records_bytes(output, result)
    except UserError:
        return None
    run = result.run
    finished = (
        run.complete
        and (cell.settings.skip_missing or not run.unreadable_images)
        and all((output.extras / name).is_file() for name in run.files)
        and run.identity is not None
        and run.identity.model is not None
        and run.identity.model == cell.engine.identity.key
        and run.identity == cell.identity(cell.files())
    )
    return result if finished else None


def plan_data(
    config: Config,
    session: Session,
    task: Task[Any] | None = None,
    dataset: Dataset[Any] | None = None,
    dataset_suffix: str = "",
) -> tuple[Task[Any], Dataset[Any]]:
    """The part of `plan_cell` that builds no wrapper, and reads no rows."""
    task = task or build_task(config)
    if dataset is None:
        dataset = session.dataset(config, dataset_suffix)
    if dataset.kind != task.data_kind:
        raise MismatchError(
            f"The dataset {dataset.name} holds {dataset.kind} data, and the task {task.name} needs "
            f"{task.data_kind} data. `vlbench list` shows the datasets."
        )
    # A user's constructor may load weights, so the class is asked before the object is.
    target = target_of("model", config["model"]) if session.model is None else None
    if isinstance(target, type) and issubclass(target, Model) and not issubclass(target, task.needs):
        raise _lacking(config["model"].get("name") or target.__name__, task)
    return task, dataset


def _lacking(model: str, task: Task[Any]) -> MismatchError:
    needs = " or ".join(capability.__name__ for capability in task.needs)
    return MismatchError(
        f"The task {task.name} needs a {needs}, and the model {model} is not one. `vlbench list` shows the models."
    )
