"""Scoring a model again and again while it is trained."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from vlbench.errors import UserError
from vlbench.interfaces.task import Config, Json
from vlbench.randomness import untouched_generators

if TYPE_CHECKING:
    from vlbench.config.suites import RollUp
    from vlbench.distributed.replicas import Replicas
    from vlbench.interfaces.dataset import Dataset
    from vlbench.run.measure import Evaluation


class Evaluator:
    """Reads its data once, and scores whatever model it is called with.

        evaluator = vlbench.Evaluator(["SugarCrepe", "val.csv"], max_items=500)
        scores = evaluator(vlbench.wrap(model, preprocess, tokenizer), step=1000)

    Prepared images are kept between calls, up to `image_memory` gigabytes. The model, its modes, its gradients
    and every random generator are left as they were.

    Args:
        datasets: Names of suites and datasets, globs, files and folders, `Dataset` objects and DataFrames.
        output_dir: Where to keep every call's results. By default nothing is written.
        distributed: Whether every rank of torch's process group, if there is one, makes each call and scores
            its share. With False, a call scores everything on the rank that makes it.
        timeout: Seconds for which the first rank waits for the others to call.
        options: Config keys, as for `evaluate`. The cache is off unless `cache_dir` is given.
    """

    @untouched_generators()
    def __init__(
        self,
        datasets: Any,
        *,
        output_dir: str | os.PathLike[str] | None = None,
        distributed: bool = True,
        timeout: float = 60.0,
        **options: Any,
    ) -> None:
        from vlbench.config import objects
        from vlbench.config.building import build_task
        from vlbench.config.settings import Settings
        from vlbench.config.suites import find_suite
        from vlbench.run.session import Session

        objects.refuse_options(["model"], options)
        self._writes, self._distributed, self._timeout = output_dir is not None, distributed, timeout
        self._options = {"cache_dir": None, **options} | ({"output_dir": output_dir} if output_dir else {})
        self._session = Session(rows_kept=math.inf)
        self._replicas: Replicas | None = None
        self._calls = 0
        several = isinstance(datasets, list | tuple) and not objects.is_table(datasets)
        self._cells = _cells(datasets if several else [datasets], self._options)
        folders = [options["config_dir"]] if options.get("config_dir") else []
        names = dict.fromkeys(config["suite"] for config, _ in self._cells if config.get("suite"))
        self._suites = [find_suite(name, folders) for name in names]
        keys = set()
        for (
            config,
            given,
        ) in self._cells:  # A wrong path should stop the training now, and not at its first call.
            task, dataset = build_task(config), self._session.dataset(config) if given is None else given
            self._session.selection(dataset, Settings.from_config(config), task.needs_images)
            if (key := f"{task.name}/{dataset.name}") in keys:
                raise UserError(f"Two of the Evaluator's datasets would both be scored as {key}. Rename one.")
            keys.add(key)

    @untouched_generators()
    def __call__(self, model: Any, step: int | None = None, **labels: Any) -> dict[str, float]:
        """Score a wrapper, such as `vlbench.wrap(...)`.

        Args:
            model: Any wrapper object.
            step: The training step. It and the other `labels` name the results under `output_dir`.

        Returns:
            Each headline figure as `task/dataset`, the other figures as `task/dataset/figure`, and a suite's
            means as `task/suite` and `task/suite/part`.
        """
        from vlbench.config.building import as_model

        self._calls += 1
        labels = labels if step is None else {"step": step, **labels}
        labels = {name: value.item() if hasattr(value, "item") else value for name, value in labels.items()}
        with self._together() as replicas:
            self._session.use(as_model(model))
            try:
                scores = _scores(self._measure(labels or {"call": self._calls}))
            finally:
                self._session.use(None)
            return replicas.exchange("done", scores)[0] if replicas else scores

    def _measure(self, labels: Json) -> Iterator[Evaluation]:
        from vlbench.config.objects import config_of
        from vlbench.run.measure import measure
        from vlbench.run.plan import plan_cell
        from vlbench.run.publish import locked, publish

        session = self._session
        model = config_of("model", session.model, self._options)
        for config, dataset in self._cells:
            every = (config.get("labels") or {}) | labels
            suffix = "".join(f"_{name}-{value}" for name, value in every.items())
            config = Config(config | {"model": model, "labels": every})
            cell = plan_cell(config, session, None, dataset, model_suffix=suffix, suites=self._suites)
            evaluation = measure(cell, session)
            if self._writes and not (self._replicas and self._replicas.rank):
                with locked(cell.output):
                    publish(evaluation)
            yield evaluation

    @contextmanager
    def _together(self) -> Iterator[Replicas | None]:
        """The caller's ranks, once all have called. A failure of this one reaches the others."""
        dist = sys.modules.get("torch.distributed")
        size = dist.get_world_size() if dist and dist.is_available() and dist.is_initialized() else 1
        if not (dist and self._distributed and size > 1):
            if self._replicas:
                self._session.team = self._replicas = None
            yield None
            return
        from vlbench.distributed.replicas import RankError, Replicas

        if self._replicas is None or self._replicas.world is not dist.group.WORLD:
            self._session.team = self._replicas = Replicas()
        self._replicas.meet(self._timeout)
        try:
            yield self._replicas
        except RankError:
            raise
        except Exception as error:
            self._replicas.exchange("failed", error)


def _cells(targets: Sequence[Any], options: Json) -> list[tuple[Config, Dataset[Any] | None]]:
    """Each cell's config, and its dataset where that is not the config's."""
    from vlbench.config import objects
    from vlbench.plan.targets import cell_configs

    if not targets:
        raise UserError("An Evaluator needs at least one suite, dataset or file.")
    options = {key: value for key, value in options.items() if key != "model.name"}
    named = [target for target in targets if isinstance(target, str | os.PathLike)]
    cells: list[tuple[Config, Dataset[Any] | None]] = [
        (config, None) for config in cell_configs(named, options)
    ]
    for target in (target for target in targets if not isinstance(target, str | os.PathLike)):
        for config in cell_configs(["custom"], options):
            if objects.is_table(target):
                cells.append((config, objects.table_dataset(config, target)))
            else:
                cells.append(
                    (Config(config | {"dataset": objects.config_of("dataset", target, options)}), target)
                )
    return cells


def _scores(evaluations: Iterator[Evaluation]) -> dict[str, float]:
    from vlbench.results.schema import HEADLINE
    from vlbench.run.describing import roll_ups_of

    scores: dict[str, float] = {}
    rows: dict[str, int] = {}
    roll_ups: dict[tuple[str, RollUp], None] = {}
    for evaluation in evaluations:
        cell = evaluation.cell
        key = f"{cell.task.name}/{cell.dataset.name}"
        for name, figure in evaluation.figures.items():
            if figure.estimate is not None:
                scores[key if name == HEADLINE else f"{key}/{name}"] = float(figure.estimate)
        rows[key] = sum(record["result"] != "unscored" for record in evaluation.summary.records)
        roll_ups |= {(cell.task.name, mean): None for mean in roll_ups_of(cell)}
    for task, roll_up in roll_ups:
        for names, mean in roll_up.walk():
            keys = {name: f"{task}/{name}" for name in mean.datasets}
            if all(
                key in rows for key in keys.values()
            ):  # A mean over fewer datasets would be another figure.
                weights = mean.weights({name: rows[key] for name, key in keys.items()})
                value = sum(weight * scores[keys[name]] for name, weight in weights.items())
                scores.setdefault("/".join((task, *names)), value)
    return scores
