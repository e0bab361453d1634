"""What a plan knows of a cell without its model, and which wrappers it may build to learn more."""

from dataclasses import dataclass
from typing import Any

from vlbench.config.settings import Settings
from vlbench.interfaces.dataset import Dataset
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Config, Task
from vlbench.plan.grid import Point
from vlbench.results.layout import OutputPath
from vlbench.run.status import CellNames, CellStatus


@dataclass(slots=True)
class PlannedCell:
    """A cell of the plan."""

    number: int
    point: Point
    names: CellNames
    suffixes: tuple[str, str] = ("", "")
    """What the sweep adds to the names of the model and the dataset."""
    named: bool = True
    """False while only the wrapper object can tell the model's name."""
    model: bytes = b""
    """Equal for the cells that share a loaded model."""
    data: bytes = b""
    """Equal for the cells that have the same rows."""
    rows: int = 0
    doubt: str = ""
    """A problem that may be gone when the cell runs."""
    outcome: CellStatus | None = None


@dataclass(frozen=True)
class Outline:
    """All of a cell but its model's wrapper."""

    config: Config
    settings: Settings
    task: Task[Any]
    dataset: Dataset[Any]
    wrapper: Any
    """The class or function that makes it."""

    @property
    def needs_images(self) -> bool:
        """As far as the wrapper's class tells."""
        return getattr(self.wrapper, "needs_images", True) is not False and self.task.needs_images

    def output(self, entry: PlannedCell) -> OutputPath:
        return OutputPath.of(self.settings.output_dir, *entry.names)


def is_built_in(wrapper: Any) -> bool:
    """Our constructors load nothing. A user's may load weights, so it is called once, when its cells run."""
    return isinstance(wrapper, type) and wrapper.__module__.startswith("vlbench.")


def builds_lightly(wrapper: Any) -> bool:
    """Whether the constructor can be trusted to load no weights."""
    if not (isinstance(wrapper, type) and issubclass(wrapper, Model)):
        return False
    return (
        is_built_in(wrapper)
        or wrapper.load is not Model.load
        or wrapper.__init__ is object.__init__
        or not wrapper.uses_device
    )
