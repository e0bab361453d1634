"""What becomes of an earlier result in a cell's place: the run is refused, or that result is set aside."""

import logging
import math
import shutil

from vlbench import identity
from vlbench.compat.results import (
    agree_where_both_set,
    changed_groups,
    equal_but_for_secrets,
    has_former_weights,
)
from vlbench.config.secrets import as_recorded
from vlbench.errors import UserError
from vlbench.plan.cells import Cell
from vlbench.results.layout import OutputPath
from vlbench.results.schema import IDENTITY_RULES, NewerFormatError, Result, Run, read_result
from vlbench.storage.cache import key_of
from vlbench.storage.files import replacing

log = logging.getLogger(__name__)


def check_can_overwrite(cell: Cell, scored: int) -> None:
    """Refuse to replace a result of other weights, one over more than `scored` items, or a file that is no result."""
    path = cell.output.result
    if cell.settings.overwrite or not path.exists():
        return
    _ = cell.engine.fingerprint  # A fault of the model's must not be taken for one of the file's.
    try:
        earlier = read_result(path)
        if not _has_same_weights(earlier.run, cell):
            problem = "holds a result of other weights or model settings"
        elif earlier.counts["scored"] > scored:
            problem = f"holds a result over more items ({earlier.counts['scored']}, against {scored})"
        else:
            return
    except NewerFormatError:
        problem = "was written by a newer vlbench"
    except (UserError, KeyError, TypeError):
        problem = "is damaged, or was not written by vlbench"
    raise UserError(
        f"{path} {problem}. Keep both with model.name=ANOTHER_NAME, or replace it with overwrite=true."
    )


def set_aside(output: OutputPath, earlier: Result | None, result: Result) -> None:
    """Keep a copy of the result in `output`, and say so, unless `result` merely repeats it.

    `earlier` is that result, or None if its file cannot be read.
    """
    differences = _differences(earlier, result) if earlier else ["another format"]
    if not differences:
        return
    kept = output.replaced(key_of(output.result.read_bytes()).hex()[:8])
    extras = [(path, kept.extras / path.name) for path in output.extras.glob("*") if path.is_file()]
    for source, target in [*extras, (output.records, kept.records), (output.result, kept.result)]:
        if source.exists():
            with replacing(target) as scratch:
                shutil.copy2(source, scratch)
    log.warning(
        "%s held a result with %s, and is replaced. That result and its records are kept as %s",
        output.result,
        " and ".join(differences),
        kept.result,
    )


def _has_same_weights(run: Run, cell: Cell) -> bool:
    engine = cell.engine
    if run.config["precision"] != engine.runtime.precision:
        return False
    before, now = (
        {key: value for key, value in as_recorded(config["model"]).items() if key not in ("name", "_target_")}
        for config in (run.config, cell.config)
    )
    same_class = run.model["class"] == identity.class_name(identity.wrapper_of(engine.model))
    # A built-in wrapper may have gained options since.
    same_config = same_class and (
        agree_where_both_set(before, now) if engine.identity.built_in else equal_but_for_secrets(before, now)
    )
    if not (run.fingerprint or engine.fingerprint):
        return same_config
    return run.fingerprint == engine.fingerprint or has_former_weights(run, engine.model, same_config)


def _differences(earlier: Result, result: Result) -> list[str]:
    old, new = earlier.run, result.run
    if old.identity and new.identity and old.identity.rules == IDENTITY_RULES:
        model = (
            old.identity.model_settings != new.identity.model_settings or old.fingerprint != new.fingerprint
        )
        task = old.identity.task != new.identity.task
        data = (old.items_hash, old.photos_hash) != (new.items_hash, new.photos_hash)
        if not old.complete:  # It was run again in order to fill its gaps.
            data = old.identity.data != new.identity.data
        # Where nothing vouches for the model, only the records can show that it has changed.
        scores = new.identity.model is None and old.records_sha256 != new.records_sha256
    else:
        (model, task, data), scores = changed_groups(old, new), False
    changed = {"other model options": model, "other task options": task, "other data": data}
    if any(changed.values()):
        return [words for words, differs in changed.items() if differs]
    if old.complete and not _has_same_figures(earlier, result):
        return ["other figures"]
    return ["other scores"] if scores else []


def _has_same_figures(earlier: Result, result: Result) -> bool:
    return all(
        math.isclose(figure.estimate or 0, result.figures[name].estimate or 0, abs_tol=1e-6)
        for name, figure in earlier.figures.items()
        if name in result.figures
    )
