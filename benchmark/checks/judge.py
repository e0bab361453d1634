"""Checks of a judge: two questions, since each may be paid for."""

from numbers import Real
from pathlib import Path

from vlbench.checks.findings import Check
from vlbench.checks.photos import CAT, Photos
from vlbench.engine.core import Engine
from vlbench.errors import UserError
from vlbench.interfaces.judge import Answer, NoAnswer, Picture, Question

_CHOICES = {"yes": "the photo shows a cat", "no": "it shows none"}


def judge_checks(engine: Engine, photos: Photos) -> list[Check]:
    material = (Picture(Path(photos[CAT].path).read_bytes()), "Caption: a cat in a “café” (猫)")

    def score() -> str:
        value = _ask(engine, Question(material, "How well does the caption fit the photo?"))
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise UserError(
                f"Asked for a score, it gave {value!r}. Answer.value must be a number from 0 to 1."
            )
        return f"it gave {float(value):.2f}"

    def choice() -> str:
        value = _ask(engine, Question(material, "Does the photo show a cat?", _CHOICES))
        if not isinstance(value, str) or value not in _CHOICES:
            raise UserError(
                f"Asked to choose {' or '.join(_CHOICES)}, it gave {value!r}. "
                "Answer.value must be one of the question's choices."
            )
        return f"it chose {value}, and the right answer is yes"

    return [Check("answers with a score", score), Check("answers with a choice", choice)]


def _ask(engine: Engine, question: Question) -> object:
    def attempt() -> object:
        try:
            return engine.ready().answer(question)
        except NoAnswer as failure:
            raise UserError(f"It gave no answer: {failure}. A run would try again.") from failure

    answer = engine.call(attempt, "answer")
    if not isinstance(answer, Answer):
        raise UserError(f"{engine.name}.answer must return an Answer, but gave {str(answer)[:80]}.")
    return answer.value
