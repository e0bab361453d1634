"""Settling a cell's labels, from its config, its checkpoint, what the user states and what is already stored."""

import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vlbench.config.building import target_of
from vlbench.config.secrets import as_recorded, without_secrets
from vlbench.config.settings import Settings
from vlbench.config.values import leaves, select
from vlbench.engine.core import Engine
from vlbench.interfaces.declarations import neutral_options_of, stated_by
from vlbench.interfaces.task import Config, Json
from vlbench.results import labels as rules
from vlbench.results.folder import first_results
from vlbench.results.schema import Label, Run, StatedLabels

log = logging.getLogger(__name__)

_PLACE = ("method", *rules.COUNTS)


@dataclass(frozen=True, slots=True)
class LabelSources:
    """What a command says of a cell's labels, beyond the cell's config."""

    options: tuple[str, ...] = ()
    """The model's options that the command sets to a number, or to another value than its config file has."""
    swept: Json = field(default_factory=dict)
    """The label of each swept key."""
    captured: dict[str, Json] = field(default_factory=dict)
    """For each of the model's options that a pattern matched, the `labels` and their `spans` in the path."""
    variant: str | None = None
    """The variant that a launcher's plan gave, since its jobs cannot see each other."""


@dataclass(frozen=True)
class Labelling:
    labels: dict[str, Label]
    stated: StatedLabels
    checkpoint: str | None
    """The path of the model's own checkpoint, if that is a local file or folder."""
    variant: str | None
    corrects_folder: bool
    """True if the model's stored results have another method, seed or step, or labels from another pattern."""


class Labeller:
    """Labels the models of one output folder. It reads one result of each model, when it is first asked."""

    def __init__(self, output_dir: Path) -> None:
        self._output_dir = output_dir
        self._runs = {stored.model: stored.result.run for stored in first_results(output_dir)}
        self._by_checkpoint: dict[str, list[Run]] = {}
        self._settled, self._planned = rules.Methods(), rules.Methods()
        """The second also has the models that are not built yet, whose labels may still change."""
        self._known: dict[str, Labelling] = {}
        self._warned: set[str] = set()
        self._expects = False
        for folder, run in list(self._runs.items()):
            if run.control:
                self._runs.setdefault(run.control.of, run)
                continue
            member = _member(folder, run)
            self._settled.add(member)
            self._planned.add(member)
            if run.checkpoint:
                self._by_checkpoint.setdefault(_real(run.checkpoint), []).append(run)

    def expect(self, captured: Mapping[str, Mapping[str, Json]]) -> None:
        """Let the stored labels of the checkpoints that patterns matched stand in no way. They will be replaced."""
        if self._expects:
            return
        self._expects = True
        paths = {_real(path) for by_path in captured.values() for path in by_path}
        for folder, run in self._runs.items():
            if run.checkpoint and _real(run.checkpoint) in paths:
                self._settled.remove(folder)
                self._planned.remove(folder)

    def label(
        self,
        config: Config,
        sources: LabelSources,
        folder: str,
        engine: Engine | None = None,
        stored: Run | None = None,
    ) -> Labelling:
        """Return a cell's labels. Without the `engine`, they lack what only the checkpoint's content states.

        `folder` is the model's, also for a control. `stored` describes the result that the cell already has.
        """
        if engine and engine.identity.is_object:
            return self._label(config, sources, folder, engine, stored)
        earlier = stored and (stored.stated, stored.fingerprint, stored.checkpoint)
        key = repr(
            [folder, config["model"], config.get("labels"), sources, engine and [engine.fingerprint], earlier]
        )
        if key not in self._known:
            self._known[key] = self._label(config, sources, folder, engine, stored)
        return self._known[key]

    def _label(
        self, config: Config, sources: LabelSources, folder: str, engine: Engine | None, stored: Run | None
    ) -> Labelling:
        name = engine.name if engine else str(config["model"].get("name") or folder)
        key, path = self._checkpoint(config["model"], sources)
        run = Run(
            config=as_recorded({"model": config["model"]}),
            fingerprint=engine.fingerprint if engine else None,
            checkpoint=path,
        )
        stated = self._stated(config, self._pattern_labels(sources, key, path), run, stored, folder)
        short = self._shortened(path or "")
        counts = rules.counts_in(short)
        if counts.get("step") == counts.get("epoch"):
            counts.pop("step", None)
        content = stated_by(engine.model, "labels", dict) if engine else {}
        labels: dict[str, Label] = counts | content | sources.swept | stated.pattern | stated.given
        options = self._options(config, sources, key, labels, stated)
        labels = rules.with_step(rules.with_options(labels, options))
        if labels.get("method") is None:
            labels["method"] = _method(config["model"], sources, key, short, name, labels)
        labels = as_recorded({name: value for name, value in labels.items() if value is not None})
        labels["method"] = str(labels["method"])

        member = _member(folder, replace(run, labels=labels, stated=stated))
        variant = sources.variant or (self._settled if engine else self._planned).admit(member, name, short)
        if variant:
            labels = rules.with_variant(labels, variant)
            if engine and folder not in self._warned:
                self._warned.add(folder)
                log.warning("%s", rules.explain_variant(folder, labels["method"], variant))
        self._planned.add(replace(member, labels=labels))
        before = self._runs.get(folder)
        shared = shared_labels(Run(labels=labels, stated=stated))
        corrects = before is not None and shared_labels(before) != shared
        return Labelling(labels, stated, path, variant, corrects)

    def _checkpoint(self, options: Json, sources: LabelSources) -> tuple[str | None, str | None]:
        """Return the option that names the model's own checkpoint, and its path if it is on this machine."""
        texts = {
            key: value
            for key, value in leaves(options)
            if key not in ("name", "_target_") and isinstance(value, str) and value
        }
        named = [key for key in texts if rules.is_checkpoint_key(key)]
        paths = {
            key: value
            for key, value in texts.items()
            if (
                key in (*named, *sources.captured)
                or key.endswith("adapter" if named else ("adapter", "path", "dir", "folder", "file"))
                or rules.has_weights_suffix(value)
                or rules.counts_in(value)
            )
            and _exists(value)
        }
        matched = {key: paths[key] for key in sources.captured if key in paths}
        key = rules.checkpoint_key(matched) or rules.checkpoint_key(paths)
        return (key, paths[key]) if key else (next(iter(named), None), None)

    def _shortened(self, path: str) -> str:
        """Return one spelling of a path, which starts from the working folder where that is possible."""
        whole = Path(os.path.normpath(Path(path).expanduser()))
        starts = [start for start in (Path.cwd(), self._output_dir.absolute().parent) if start.name]
        start = next(filter(whole.is_relative_to, starts), None)
        return (whole.relative_to(start) if start else whole).as_posix()

    def _pattern_labels(self, sources: LabelSources, key: str | None, path: str | None) -> dict[str, Label]:
        """Return the labels from the patterns. Only that of the model's own checkpoint gives its method and counts."""
        labels: dict[str, Label] = {
            name: value
            for captured in sources.captured.values()
            for name, value in captured["labels"].items()
            if name not in _PLACE
        }
        if path and (own := sources.captured.get(key or "")):
            rest = rules.without_spans(path, own["spans"], own["labels"])
            labels |= {
                "method": rules.method_in(self._shortened(rest), own["labels"]) or None,
                **own["labels"],
            }
        return labels

    def _stated(
        self, config: Config, pattern: dict[str, Label], run: Run, stored: Run | None, folder: str
    ) -> StatedLabels:
        """Return the labels that the command states. Where it states none of a kind, those stated earlier stand."""
        given = Settings.from_config(config).labels
        same_file = self._by_checkpoint.get(_real(run.checkpoint), []) if run.checkpoint else []
        same_weights = [
            other
            for other in (stored, self._runs.get(folder), *same_file)
            if other and other.stated and _has_same_weights(run, other)
        ]
        if not given and same_weights and (earlier := same_weights[0].stated):
            # Labels that came without a method may describe only the cell that they were given to.
            keeps_all = same_weights[0] is stored or "method" in earlier.given
            given = {
                name: value
                for name, value in earlier.given.items()
                if name not in pattern and (keeps_all or name in _PLACE)
            }
        if not pattern:
            others = (*(other for other in same_weights if other.checkpoint == run.checkpoint), *same_file)
            pattern = next(
                (other.stated.pattern for other in others if other.stated and other.stated.pattern), {}
            )
        return StatedLabels(as_recorded(pattern), as_recorded(given))

    def _options(
        self, config: Config, sources: LabelSources, key: str | None, labels: Json, stated: StatedLabels
    ) -> dict[str, Label]:
        """Return the options that are labels. They are the same whether or not they are swept.

        Under a method that the user has named, an option counts only if it is or was swept for that method.
        """
        names = [name for name in sources.options if name not in ("name", "_target_", key)]
        if names:  # An object has no further options, and its class may not be importable.
            neutral = neutral_options_of(target_of("model", config["model"]))
            names = [name for name in names if name not in neutral]
        if (method := stated.given.get("method")) is not None:
            known = self._planned.label_names(str(method))
            names = [name for name in names if f"model.{name}" in sources.swept or name in known]
        options: dict[str, Label] = {}
        for name in names:
            value = select(config["model"], name)
            if without_secrets(value, name) != value:
                continue
            if isinstance(value, str) and _exists(value):
                value = self._shortened(value) if Path(value).is_absolute() else value.removeprefix("./")
            elif isinstance(value, str) and "/" not in value:
                value = rules.without_counts(value, labels)
            if value != "":
                options[name] = "null" if value is None else as_label(value)
        return options


def shared_labels(run: Run) -> dict[str, Label]:
    """Return the labels that all results of one model have in common."""
    names = (*_PLACE, rules.VARIANT, *(run.stated.pattern if run.stated else ()))
    return {name: value for name, value in run.labels.items() if name in names}


def as_label(value: Any) -> Any:
    """Return a config's value as a text, a flag or a finite number."""
    if isinstance(value, dict | list) or (isinstance(value, float) and not abs(value) < float("inf")):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value


def _method(
    options: Json, sources: LabelSources, key: str | None, path: str, name: str, labels: Mapping[str, Label]
) -> str:
    """Return the rest of the checkpoint's path. A model that its config file describes in full goes by its name."""
    is_local = path != "."
    if is_local and (key in sources.options or labels.keys() & rules.COUNTS):
        return rules.method_in(path, labels) or name
    name = rules.without_counts(name, labels) or "model"
    if key in sources.options:
        source = without_secrets(str(select(options, key)))
        return f"{name}/{rules.without_counts(source, labels)}".rstrip("/")
    return name


def _member(folder: str, run: Run) -> rules.Member:
    return rules.member_of(folder, run, _real(run.checkpoint) if run.checkpoint else None)


def _has_same_weights(run: Run, other: Run) -> bool:
    if run.fingerprint and other.fingerprint:
        return run.fingerprint == other.fingerprint
    return _member("", run).checkpoint == _member("", other).checkpoint


def _exists(path: str) -> bool:
    try:
        return bool(path) and Path(path).expanduser().exists()
    except (OSError, ValueError, RuntimeError):  # Any text may be in a config, such as a long prompt.
        return False


def _real(path: str) -> str:
    with suppress(ValueError, RuntimeError):  # A stored result may hold any text.
        return os.path.realpath(Path(path).expanduser())
    return path
