"""One model, one task and one dataset, ready to be scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from vlbench import identity
from vlbench.config.settings import Settings
from vlbench.config.suites import RollUp
from vlbench.engine.core import Engine
from vlbench.interfaces.dataset import Dataset
from vlbench.interfaces.task import Config, Context, Json, Task
from vlbench.results.layout import OutputPath
from vlbench.results.schema import Identity
from vlbench.run.selection import FileStates, Selection
from vlbench.storage.cache import key_of


@dataclass(frozen=True, kw_only=True)
class Cell:
    config: Config
    settings: Settings
    engine: Engine
    task: Task[Any]
    task_key: str
    dataset: Dataset[Any]
    selection: Selection
    model_name: str
    labels: Json
    roll_ups: Sequence[RollUp]
    """Of the suites that it was asked for by."""
    notes: Sequence[str]
    """Made while it was built."""
    from_objects: bool
    """Whether any of the three is the caller's own object, of which no config tells all."""

    @property
    def context(self) -> Context[Any]:
        return Context(self.engine, self.dataset, self.settings.seed, self.settings.explain)

    @property
    def output(self) -> OutputPath:
        return OutputPath.of(self.settings.output_dir, self.model_name, self.task.name, self.dataset.name)

    @property
    def label(self) -> str:
        return f"{self.model_name} / {self.task.name} / {self.dataset.name}"

    @cached_property
    def code_key(self) -> str:
        """Of what turns scores into a result, and the seed that it uses."""
        ours = identity.code_of_modules("vlbench.analysis.statistics", "vlbench.engine.matching")
        return key_of(identity.code_of(self.task), ours, str(self.settings.seed)).hex()

    def files(self) -> FileStates:
        return self.selection.files(self.engine.digests)

    def identity(self, files: FileStates) -> Identity:
        selection, model = self.selection, self.engine.identity
        facts = (selection.listed, selection.missing, selection.notes, self.dataset.counts())
        return Identity(
            model=model.key,
            model_settings=model.settings,
            task=self.task_key,
            data=identity.data_key(self.dataset, selection.items, files.digests, facts),
            code=self.code_key,
        )
