"""The Python interface."""

from typing import Any


def evaluate(model: Any, task: Any = "itc", dataset: Any = "demo", **options: Any) -> dict[str, Any]:
    raise NotImplementedError


def load_model(name: str, **options: Any) -> Any:
    raise NotImplementedError
