"""What becomes of an earlier result in a cell's place: the run is refused, or that result is set aside."""

import logging
import math
import shutil
from collections.abc import Iterator, Mapping
from typing import Any

from vlbench import identity
from vlbench.compat.checkpoints import had_fingerprint
from vlbench.errors import UserError
from vlbench.results.layout import OutputPath
from vlbench.results.schema import NewerFormatError, Result, Run, read_result
from vlbench.run.cell import Cell
from vlbench.run.describing import plain
from vlbench.storage.cache import key_of
from vlbench.storage.files import replacing

log = logging.getLogger(__name__)


def replaceable(cell: Cell, scored: int) -> Result | None:
    """The earlier result, if any. One of other weights, or over more items, is a `UserError`."""
    path = cell.output.result
    if cell.settings.overwrite or not path.exists():
        return None
    _ = cell.engine.fingerprint  # A fault of the model's must not be taken for one of the file's.
    try:
        earlier = read_result(path)
        if not _same_weights(earlier.run, cell):
            problem = "holds a result of other weights or model settings"
        elif earlier.counts["scored"] > scored:
            problem = f"holds a result over more items ({earlier.counts['scored']}, against {scored})"
        else:
            return earlier
    except NewerFormatError:
        problem = "was written by a newer vlbench"
    except (UserError, KeyError, TypeError):
        problem = "is damaged, or was not written by vlbench"
    raise UserError(
        f"{path} {problem}. Keep both with model.name=ANOTHER_NAME, or replace it with overwrite=true."
    )


def set_aside(output: OutputPath, earlier: Result, result: Result) -> None:
    """Keep a copy of an earlier result that `result` does not merely repeat, and say so."""
    differences = list(_differences(earlier, result))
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


def _same_weights(run: Run, cell: Cell) -> bool:
    engine = cell.engine
    if run.config["precision"] != engine.runtime.precision:
        return False
    before, now = (
        {key: value for key, value in plain(config["model"]).items() if key not in ("name", "_target_")}
        for config in (run.config, cell.config)
    )
    same_class = run.model["class"] == identity.class_name(identity.wrapper_of(engine.model))
    if not (run.fingerprint or engine.fingerprint):
        # The class and its config are all that is known. Ours may have gained keys.
        return same_class and (_alike(before, now) if engine.identity.built_in else before == now)
    if run.fingerprint == engine.fingerprint or had_fingerprint(engine.model, run.fingerprint):
        return True
    # Format 1 knew a hub checkpoint by its commit, and not by its files.
    return (
        run.identity is None
        and engine.identity.built_in
        and same_class
        and _alike(before, now)
        and any(engine.model.checkpoints().values())
    )


def _differences(earlier: Result, result: Result) -> Iterator[str]:
    old, new = earlier.run, result.run
    if old.identity and new.identity:
        model = old.identity.model_settings != new.identity.model_settings
        task = old.identity.task != new.identity.task
        data = old.photos_hash != new.photos_hash
    else:
        model, task, data = (
            not _alike(plain(old.config.get(group, {})), new.config[group])
            for group in ("model", "task", "dataset")
        )
    data |= old.items_hash != new.items_hash
    if (
        not old.complete and old.identity and new.identity
    ):  # Filling its gaps is what running it again is for.
        data = old.identity.data != new.identity.data
    changed = {"other model options": model, "other task options": task, "other data": data}
    yield from (words for words, differs in changed.items() if differs)
    if old.complete and not any(changed.values()) and not _same_figures(earlier, result):
        yield "other figures"


def _same_figures(earlier: Result, result: Result) -> bool:
    return all(
        math.isclose(figure.estimate or 0, result.figures[name].estimate or 0, abs_tol=1e-6)
        for name, figure in earlier.figures.items()
        if name in result.figures
    )


def _alike(before: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """Equal in every key that both set. A later vlbench may have more keys, or leave more to be worked out."""
    return all(
        _alike(value, now[key])
        if isinstance(value, dict) and isinstance(now[key], dict)
        else value == now[key]
        for key, value in before.items()
        if value is not None and now.get(key) not in (None, "auto")
    )
