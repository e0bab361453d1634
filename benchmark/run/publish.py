"""The third step: lock a cell's files, write them aside, and move them into place. Nothing is scored."""

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from vlbench.errors import UserError
from vlbench.results.layout import OutputPath
from vlbench.results.records import is_record, read_records
from vlbench.results.schema import Result, parse_result
from vlbench.run.cell import Cell
from vlbench.run.describing import plain, result_of, roll_ups_of
from vlbench.run.measure import Evaluation
from vlbench.run.replacing import replaceable, set_aside
from vlbench.run.samples import are_drawn, with_samples
from vlbench.storage import files


@contextmanager
def locked(output: OutputPath) -> Iterator[None]:
    """Hold a cell's files, so that no other run writes them. A failure to write becomes a `UserError`."""
    busy = f"Another run is writing {output.result}. Wait for it, or give this one another model.name=."
    try:
        output.output_dir.mkdir(parents=True, exist_ok=True)
        with files.locked(output.lock, busy):
            output.folder.mkdir(parents=True, exist_ok=True)
            try:
                yield
            finally:
                with suppress(OSError):  # A run that wrote nothing leaves no empty folders.
                    output.folder.rmdir()
                    output.folder.parent.rmdir()
    except BrokenPipeError:
        raise
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = (
            "Make room and run the same command, which goes on from here"
            if full
            else "Choose another output_dir"
        )
        raise UserError(
            f"Cannot write {error.filename or output.folder}: {error.strerror or error}. {remedy}."
        ) from error


def publish(evaluation: Evaluation) -> Result:
    """Write a cell's result, records, further files and samples. The caller holds `locked`."""
    cell, summary = evaluation.cell, evaluation.summary
    output, stage = cell.output, cell.output.staging
    earlier = replaceable(cell, evaluation.counts["scored"])
    unscored: list[str] = []

    def lines() -> Iterator[str]:
        for record in summary.records:
            if not is_record(record):
                raise UserError(
                    f"Each record of the task {cell.task.name} needs an id and an img_path, as texts, and a "
                    f"result of correct, incorrect or unscored. One is {str(record)[:120]}."
                )
            if record["result"] == "unscored":
                unscored.append(record["id"])
            yield f"{files.to_json(record)}\n"

    with files.staging(stage.folder):
        records_sha256 = _write(stage.records, lines())
        for name, content in summary.files.items():
            stage.extras.mkdir(exist_ok=True)
            _write(stage.extras / name, _json_pieces(content))
        result = result_of(evaluation, set(unscored), len(summary.records) - len(unscored))
        result = replace(result, run=replace(result.run, records_sha256=records_sha256))
        result = _write_result(with_samples(cell, result, summary.records, stage), stage)
        if earlier:
            set_aside(output, earlier, result)
        _move(stage, output, samples=True)
    return result


def refresh(cell: Cell, stored: Result) -> Result:
    """Give a finished result the samples, labels and suites that are now asked for. The caller holds `locked`."""
    output, stage = cell.output, cell.output.staging
    # A run that was killed just after its result was in place has left these.
    output.journal.unlink(missing_ok=True)
    shutil.rmtree(stage.folder, ignore_errors=True)
    if is_fresh(cell, stored):
        return stored
    result, redraw = _relabelled(cell, stored), not are_drawn(cell, stored)
    with files.staging(stage.folder):
        if redraw:
            config = result.run.config | {key: cell.config.get(key) for key in ("num_samples", "explain")}
            result = replace(result, run=replace(result.run, config=config))
            result = with_samples(cell, result, read_records(output, stored), stage)
        result = _write_result(result, stage)
        _move(stage, output, samples=redraw)
    return result


def is_fresh(cell: Cell, stored: Result) -> bool:
    """Whether `refresh` has nothing to write or to clear away."""
    leftovers = cell.output.journal.exists() or cell.output.staging.folder.exists()
    return not leftovers and are_drawn(cell, stored) and _relabelled(cell, stored) == stored


def _relabelled(cell: Cell, stored: Result) -> Result:
    run = replace(stored.run, labels=stored.run.labels | plain(cell.labels))
    return replace(stored, suites=roll_ups_of(cell, stored.suites), run=run)


def _write_result(result: Result, stage: OutputPath) -> Result:
    """Returns it as a reader will find it. What no reader would take is not written."""
    try:
        data = result.as_json()
        read = parse_result(data)
        text = files.to_json(data, indent=2)
    except (ValueError, TypeError) as error:
        raise UserError(f"The task {result.task} gave a summary that is no valid result: {error}.") from error
    _write(stage.result, [text, "\n"])
    return read


def _move(stage: OutputPath, output: OutputPath, samples: bool) -> None:
    """The result goes last, so that a reader never finds one whose files are still to come."""
    for old in output.samples.glob("*.jpg") if samples else ():
        if re.fullmatch(r"(in)?cor-\d+\.jpg", old.name) and not (stage.samples / old.name).exists():
            old.unlink()
    for new in (*stage.samples.glob("*"), *stage.extras.glob("*"), stage.records, stage.result):
        if new.exists():
            target = output.folder / new.relative_to(stage.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            new.replace(target)
    with suppress(OSError):
        output.samples.rmdir()
        output.samples.parent.rmdir()


def _write(path: Path, pieces: Iterable[str]) -> str:
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for piece in pieces:
            data = piece.encode()
            digest.update(data)
            file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return digest.hexdigest()


def _json_pieces(content: Any) -> Iterator[str]:
    if not isinstance(content, Iterator):
        yield f"{files.to_json(content, indent=2)}\n"
        return
    yield "["
    for index, entry in enumerate(content):
        yield f"{',' if index else ''}\n{files.to_json(entry)}"
    yield "\n]\n"
