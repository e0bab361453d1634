"""How a task describes itself. It is stored in each result, so the report needs no task's code."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class About:
    title: str = ""
    """By default, the task's name."""
    question: str = ""
    """One sentence: what the model is asked."""
    figures: Mapping[str, str] = field(default_factory=dict)
    """What each figure means, by its name."""
    good: str = "right"
    bad: str = "wrong"
    """The words for a record whose `result` is `correct`, and `incorrect`."""
