"""What itc and itm share: a score for each image and caption of a row, and the counts that follow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vlbench.engine.core import Engine
from vlbench.engine.matching import Scores, match
from vlbench.errors import ImageError
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Json
from vlbench.tasks.captions.contests import contests
from vlbench.tasks.captions.rows import CaptionRow


def score_rows(
    rows: Sequence[CaptionRow], engine: Engine, capability: type[Model] | None = None
) -> Iterator[tuple[int, Json | ImageError]]:
    """An outcome's `scores[i][c]` is the score of the row's image i with its caption c."""
    if not rows:
        return
    per_row = len(rows[0].images)
    requests = [(image, row.captions) for row in rows for image in row.images]
    waiting: dict[int, dict[int, Scores | ImageError]] = {}
    for request, answer in match(engine, requests, capability):
        index, place = divmod(request, per_row)
        answers = waiting.setdefault(index, {})
        answers[place] = answer
        if len(answers) == per_row:
            del waiting[index]
            yield index, _outcome([answers[place] for place in range(per_row)])


def _outcome(answers: Sequence[Scores | ImageError]) -> Json | ImageError:
    scores, truncated = [], 0
    for answer in answers:
        if isinstance(answer, ImageError):
            return answer
        scores.append(answer.values)
        truncated = max(truncated, answer.truncated)
    return {"scores": scores, "truncated": truncated}


@dataclass
class Tally:
    ties: int = 0
    """Rows with a tied contest, identical rows among them."""
    identical: int = 0
    """Rows whose false caption is the same text as a true one."""
    truncated: int = 0
    """Captions that the model read only in part."""

    def add(self, row: CaptionRow, outcome: Json) -> None:
        self.ties += any(true == false for true, false in contests(outcome["scores"]))
        self.identical += row.captions[-1] in row.captions[:-1]
        self.truncated += outcome["truncated"]

    def notes(self) -> list[str]:
        notes = []
        if self.identical:
            notes.append(
                f"Rows whose true and false captions are the same text: {self.identical:,}. They stay in."
            )
        if self.truncated:
            notes.append(f"Captions cut to the length that the model reads: {self.truncated:,}.")
        return notes
