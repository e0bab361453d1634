"""Drawing any row of a stored result, with its map."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from PIL import Image

from vlbench import identity
from vlbench.compat.checkpoints import had_fingerprint
from vlbench.config.building import READERS, compose, target_of
from vlbench.config.composer import short_errors
from vlbench.errors import UserError, unknown_name
from vlbench.interfaces.dataset import Dataset, as_listed
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Config, Json, Task
from vlbench.plan.cells import Cell, CellRequest
from vlbench.plan.planner import build_cell
from vlbench.plan.session import Session
from vlbench.results.folder import read_records
from vlbench.results.layout import OutputPath
from vlbench.results.schema import Result, read_result

log = logging.getLogger(__name__)

_GROUPS = ("model", "task", "dataset")
_OF_THE_RUN = (*_GROUPS, "data_root", "precision", "seed", "control", "max_items", "on_missing")
"""The other keys are about the machine, and are taken from this one."""
_AGAIN = "Run that evaluation again, or give the photo and its captions to `vlbench explain`."


def draw_row(path: Path, row: str, overrides: Sequence[str] = ()) -> tuple[list[Json], Image.Image]:
    """The records that have the id `row`, and their cards one below the other. No file is changed.

    `overrides` are KEY=VALUE changes to the stored config, such as the new place of a checkpoint.
    """
    result = read_result(path)
    if not all(isinstance(result.run.config.get(group), dict) for group in _GROUPS):
        raise UserError(f"{path} does not say how it was made. {_AGAIN}")
    records = read_records(OutputPath.of_result(path), result)
    chosen = [record for record in records if record["id"] == row]
    if not chosen:
        raise UserError(
            f"{path} has no row with the id {row!r}. Its ids, such as {records[0]['id']!r}, "
            f"are in {OutputPath.of_result(path).records}."
        )
    session = Session()
    try:
        cell = build_cell(CellRequest(_config(result.run.config, overrides)), session)
        _check_model(cell, result, path)
        item = next((item for item in cell.selection.items if item.id == row), None)
        if item is None:
            raise UserError(f"Row {row} is no longer in {cell.dataset.name}, or its photo is gone. {_AGAIN}")
        _check_data(
            cell, result, path, {record["id"] for record in records if record["result"] != "unscored"}
        )
        context = replace(cell.context, explain=True)
        return chosen, _stacked([cell.task.draw(record, item, context) for record in chosen])
    finally:
        session.close()


def _config(stored: Json, overrides: Sequence[str]) -> Config:
    config = Config(compose([]) | {key: stored[key] for key in _OF_THE_RUN if key in stored})
    stated: Json = {}
    with short_errors():
        parsed = OverridesParser.create().parse_overrides(list(overrides))
    for override in parsed:
        key = override.key_or_group
        if override.is_sweep_override() or override.is_delete():
            raise UserError(f"{override.input_line} must set {key} to one value.")
        if key in _GROUPS:
            raise UserError(f"A stored row is drawn with its own {key}. Leave out {override.input_line}.")
        *parents, leaf = key.split(".")
        if (parents or [leaf])[0] not in config or (parents and parents[0] not in _GROUPS):
            raise unknown_name("option", key, config)
        stated[key] = value = override.value()
        if key == "data_root":
            config["dataset"] = _moved(config["dataset"], str(config[key]), str(value))
        node = config
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    for group in _GROUPS:
        _check_targets(config[group], group, stated)
    return config


def _moved(value: Any, old: str, new: str) -> Any:
    """The stored config has `data_root` written out in its paths."""
    if isinstance(value, dict):
        return {key: _moved(entry, old, new) for key, entry in value.items()}
    if isinstance(value, list):
        return [_moved(entry, old, new) for entry in value]
    below = isinstance(value, str) and (value == old or value.startswith(f"{old}/"))
    return new + value.removeprefix(old) if below else value


def _check_targets(node: Any, key: str, stated: Json) -> None:
    """A result may be somebody else's file, so it cannot have just any function called."""
    entries = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for name, entry in entries:
        # A task's config also describes readers, which are built only as the dataset.
        if key != "task" or name not in READERS:
            _check_targets(entry, f"{key}.{name}", stated)
    if isinstance(node, dict) and "_target_" in node and f"{key}._target_" not in stated:
        target = target_of(key, node)
        if not (
            isinstance(target, type)
            and (issubclass(target, Model | Task | Dataset) or hasattr(target, "predict"))
        ):
            raise UserError(
                f"The result's config would call {node['_target_']}, which is no wrapper, task or dataset. "
                f"If that is your own code, add {key}._target_={node['_target_']}"
            )


def _check_model(cell: Cell, result: Result, path: Path) -> None:
    run, now = result.run, cell.engine.identity
    if run.identity and run.identity.model and run.identity.model == now.key:
        return
    if run.fingerprint not in (None, now.fingerprint) and not had_fingerprint(
        cell.engine.model, run.fingerprint
    ):
        raise UserError(
            f"The weights or the settings of {cell.engine.name} are not those of {path}. {_AGAIN}"
        )
    why = (
        "its options, its code or the libraries have changed since"
        if run.fingerprint
        else "it has no fingerprint"
    )
    if run.identity or not run.fingerprint:
        log.warning(
            "The scores are the stored ones, and the map is of %s as it is now. That may be another model: %s.",
            *(cell.engine.name, why),
        )


def _check_data(cell: Cell, result: Result, path: Path, scored: set[str]) -> None:
    run, items = result.run, [as_listed(item) for item in cell.selection.items if item.id in scored]
    if len(items) == len(scored):
        if run.items_hash and run.items_hash != identity.items_hash(items):
            raise UserError(f"The rows of {cell.dataset.name} have changed since {path} was made. {_AGAIN}")
        if run.photos_hash and run.photos_hash != identity.photos_hash(
            items, cell.selection.hash_files(cell.engine.digests)
        ):
            raise UserError(f"A photo of {cell.dataset.name} has changed since {path} was made. {_AGAIN}")
        if run.photos_hash or not cell.selection.needs_images:
            return
    why = "the result has no hash of its photos" if len(items) == len(scored) else "some of its rows are gone"
    log.warning("The scores are the stored ones. Whether this row and its photo are too is unknown: %s.", why)


def _stacked(cards: Sequence[Image.Image]) -> Image.Image:
    sheet = Image.new("RGB", (max(card.width for card in cards), sum(card.height for card in cards)), "white")
    top = 0
    for card in cards:
        sheet.paste(card, (0, top))
        top += card.height
    return sheet
