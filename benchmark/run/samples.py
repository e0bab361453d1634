"""Choosing a result's right and wrong cases, and drawing them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from vlbench import terminal
from vlbench.errors import UserError
from vlbench.interfaces.task import Context, Record, Task
from vlbench.plan.cells import Cell
from vlbench.plan.stored import samples_wanted
from vlbench.results.layout import SAMPLE_LISTS, OutputPath
from vlbench.results.schema import Result

if TYPE_CHECKING:
    from PIL.Image import Image

log = logging.getLogger(__name__)


def with_samples(
    cell: Cell, task: Task[Any], result: Result, records: Sequence[Record], output: OutputPath
) -> Result:
    """Draw the samples into `output`, and return the result with them. A picture that fails gets a warning."""
    settings = cell.settings
    chosen = (
        task.choose_samples(records, settings.num_samples, settings.seed)
        if settings.num_samples
        else ([], [])
    )
    wanted = {record["id"] for some in chosen for record in some}
    items = {item.id: item for item in cell.selection.items if item.id in wanted}
    failures: list[str] = []

    def draw(record: Record, context: Context[Any]) -> "Image | None":
        try:
            return task.draw(record, items[record["id"]], context).convert("RGB")
        except Exception as error:
            cause = error if isinstance(error, UserError) else repr(error)
            failures.append(
                f"the {'heat map' if context.explain else 'picture'} of row {record['id']}: {cause}"
            )
        return draw(record, replace(context, explain=False)) if context.explain else None

    pictures = [
        (prefix, number, record)
        for prefix, some in zip(SAMPLE_LISTS, chosen, strict=True)
        for number, record in enumerate(some, 1)
    ]
    with terminal.progress(f"{cell.names}: drawing", len(pictures)) as advance:
        for prefix, number, record in pictures:
            if picture := draw(record, cell.context):
                output.samples.mkdir(parents=True, exist_ok=True)
                # Chroma subsampling would smear coloured text.
                picture.save(output.sample(prefix, number), quality=92, subsampling=0)
            advance(1)
    if failures:
        more = f" ({len(failures) - 1} more failed.)" if len(failures) > 1 else ""
        log.warning("%s: the result is kept, but vlbench could not draw %s%s", cell.names, failures[0], more)
    right, wrong = (
        [{key: record.get(key) for key in task.sample_keys} for record in some] for some in chosen
    )
    run = replace(result.run, drawn=None if failures else samples_wanted(cell))
    return replace(result, sample_correct_outputs=right, sample_incorrect_outputs=wrong, run=run)
