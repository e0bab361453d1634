"""From an evaluation to the result that states it."""

import json
from collections.abc import Iterable

from vlbench import identity
from vlbench.config.secrets import without_secrets
from vlbench.config.suites import RollUp, built_in_roll_ups, for_task
from vlbench.engine.matching import reads_images
from vlbench.interfaces.task import Json
from vlbench.plan.labels import stated_in_paths
from vlbench.results.schema import FORMAT_VERSION, HEADLINE, Result, Run
from vlbench.run.cell import Cell
from vlbench.run.measure import Evaluation

_MISSING_NAMED = 100


def result_of(evaluation: Evaluation, unscored: set[str], scored_records: int) -> Result:
    """Without its samples, and the hash of its records. `unscored` holds the ids of the items in no figure."""
    cell, summary = evaluation.cell, evaluation.summary
    engine, model = cell.engine, cell.engine.model
    items = [item for item in evaluation.items if item.id not in unscored]
    facts = {"class": identity.class_name(identity.wrapper_of(model)), "needs_images": reads_images(model)}
    run = Run(
        config=plain(cell.config | {"precision": engine.runtime.precision}),
        model=plain(facts | model.describe()),
        fingerprint=engine.fingerprint,
        checkpoints={**model.checkpoints(), **summary.checkpoints},
        labels=plain(stated_in_paths(cell.config["model"]) | model.labels() | cell.labels),
        identity=cell.identity(evaluation.files),
        complete=summary.complete and not unscored,
        device=engine.runtime.device if engine.loaded else None,
        resumed=evaluation.resumed,
        missing_images=list(dict.fromkeys(cell.selection.missing))[:_MISSING_NAMED],
        unreadable_images=list(dict.fromkeys(evaluation.unreadable))[:_MISSING_NAMED],
        dataset={"name": cell.dataset.name, **cell.dataset.describe()},
        score_formula=summary.formula,
        protocol=summary.protocol,
        ids_hash=identity.items_hash(items, content=False),
        items_hash=identity.items_hash(items),
        photos_hash=identity.photos_hash(items, evaluation.files.digests)
        if cell.selection.needs_images
        else None,
        versions=identity.versions(),
        files=list(summary.files),
    )
    return Result(
        total_acc=evaluation.figures[HEADLINE].estimate or 0.0,
        number_of_data=scored_records,
        model_name=cell.model_name,
        task=cell.task.name,
        eval_time=evaluation.seconds,
        format_version=FORMAT_VERSION,
        metrics=summary.metrics,
        counts=evaluation.counts,
        figures=evaluation.figures,
        baselines=summary.baselines,
        tables=list(summary.tables),
        notes=evaluation.notes,
        about=cell.task.about,
        suites=roll_ups_of(cell),
        run=run,
    )


def roll_ups_of(cell: Cell, stored: Iterable[RollUp] = ()) -> list[RollUp]:
    """Those of the suites that hold the cell's dataset. Of two with one name, the one asked for counts."""
    by_name = {mean.name: mean for mean in (*built_in_roll_ups(), *stored, *cell.roll_ups)}
    holding = [mean for mean in by_name.values() if cell.dataset.name in mean.datasets]
    return for_task(holding, cell.task.name)


def plain(facts: Json) -> Json:
    """As strict JSON, without secrets."""
    found: Json = without_secrets(json.loads(json.dumps(facts, default=str), parse_constant=str))
    return found
