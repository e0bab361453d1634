"""Judging one diagram, outside a run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlbench.errors import ImageError, UserError
from vlbench.interfaces.judge import Judge
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Json
from vlbench.tasks.diagram.diagrams import Diagram
from vlbench.tasks.diagram.rules import FIELDS

if TYPE_CHECKING:
    from vlbench.tasks.diagram.task import DiagramTask


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str | Model = "gemini"
    """A config's name, or a `Judge`. An object keeps its weights or its connections between calls."""
    mode: str = "score"
    prompts: str | Path | None = None
    weights: Mapping[str, float] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """Config keys, as for `vlbench.evaluate`: `{"model.base_url": url, "cache_dir": None}`."""


async def evaluate_diagram(
    generated_path: str | Path,
    reference_path: str | Path,
    source_context: str,
    caption: str,
    settings: Settings | None = None,
) -> dict[str, float]:
    """The four dimensions and `overall`. `source_context` is the method's text itself.

    Raises `UserError` where the judge leaves the diagram unscored.
    """
    import asyncio

    from vlbench.config import build_model, compose
    from vlbench.tasks.diagram.task import DiagramTask

    settings = settings or Settings()
    model, values = settings.model, dict(settings.options)
    for key in values:
        group = key.partition(".")[0]
        if group in ("task", "dataset") or (group == "model" and not isinstance(model, str)):
            raise UserError(
                f"{key} cannot be an option here. Use a field of Settings, or the judge's constructor."
            )
    folders = [values.pop("config_dir")] if "config_dir" in values else []
    config = compose([f"model={model}"] if isinstance(model, str) else [], folders, values)
    if isinstance(model, str):
        model = build_model(config)
    else:
        config["model"] = {}
    sitting = Sitting(DiagramTask(settings.mode, settings.prompts, settings.weights), model, config)
    try:
        outcome = await asyncio.to_thread(
            sitting.judge, generated_path, reference_path, source_context, caption
        )
    finally:
        sitting.asker.stop()
    return {name: outcome[name] for name in FIELDS}


class Sitting:
    """A judge, made ready for one diagram."""

    def __init__(self, task: DiagramTask, model: Model, config: Json) -> None:
        from vlbench.engine.core import Engine
        from vlbench.tasks.diagram.asking import Asker

        if not (isinstance(model, Judge) and model.can(Judge)):
            name = config["model"].get("name") or type(model).__name__
            raise UserError(f"The model {name} is not a Judge. Choose gemini, openai or smolvlm.")
        self._task = task
        self._engine = Engine.from_config(model, config)
        self.asker = Asker(self._engine)

    def judge(self, generated: str | Path, reference: str | Path, context: str, caption: str) -> Json:
        for name, text in {"method's text": context, "caption": caption}.items():
            if not isinstance(text, str) or not text.strip():
                raise UserError(f"The {name} is empty, or is not a string. Give the text itself.")
            if text.encode(errors="replace").decode() != text:
                raise UserError(f"The {name} is not valid Unicode. Give it as UTF-8.")
        paths = (Path(path).expanduser() for path in (generated, reference))
        diagram = Diagram.of("", next(paths), next(paths), context, caption)
        try:
            [(_, outcome)] = self._task.judged([diagram], self.asker)
        finally:
            self._engine.close()
        if isinstance(outcome, ImageError):
            raise outcome
        if outcome["result"] == "unscored":
            raise UserError(
                f"The diagram is unscored. The judge failed on {outcome['error']}. Try again, or use another judge."
            )
        return outcome
