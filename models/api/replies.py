"""The JSON object that an API judge is asked for, and how it is read."""

import json
import re
from typing import Any

from vlbench.interfaces.judge import Question

# Servers that ignore the response format still tend to send the object, wrapped like this.
_WRAPPED = re.compile(r"(?:<think>.*?</think>\s*)?(?:```(?:json)?(?P<fenced>.*)```|(?P<bare>.*))", re.DOTALL)


def request_for(question: Question) -> tuple[str, dict[str, Any]]:
    """The question with the form of its reply, and that form as a JSON schema."""
    value: dict[str, Any]
    if question.choices is None:
        form, value = "a number from 0 (worst) to 1 (best)", {"type": "number", "minimum": 0, "maximum": 1}
    else:
        form = "one of " + ", ".join(f'"{word}" ({meaning})' for word, meaning in question.choices.items())
        value = {"type": "string", "enum": list(question.choices)}
    field = _field(question)
    text = (
        f'{question.text}\n\nReply with one JSON object and nothing else. Give "reasoning" first, '
        f'a few sentences on what you saw, and then "{field}", {form}.'
    )
    schema = {
        "type": "object",
        "properties": {"reasoning": {"type": "string"}, field: value},
        "required": ["reasoning", field],
        "additionalProperties": False,
    }
    return text, schema


def read_reply(text: str, question: Question) -> tuple[Any, str]:
    """The value, which the task checks, and the reasoning. Raises `ValueError` for anything else."""
    wrapped = _WRAPPED.fullmatch(text.strip())
    assert wrapped is not None
    reply = json.loads(wrapped["fenced"] or wrapped["bare"] or "", object_pairs_hook=_without_repeats)
    if not isinstance(reply, dict) or _field(question) not in reply:
        raise ValueError("the answer's field is absent")
    return reply[_field(question)], str(reply.get("reasoning") or "")


def _field(question: Question) -> str:
    return "score" if question.choices is None else "verdict"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return dict(pairs)
