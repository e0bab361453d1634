"""One figure across models: who may be ranked with whom, and which gaps are real."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from vlbench.statistics import Difference, Measurement, holm, paired_test

LEVEL = 0.05


@dataclass(frozen=True)
class Basis:
    """What a score was measured on. Scores are comparable when this is equal."""

    items: Hashable
    rows: int
    protocol: frozenset[tuple[str, str]] = frozenset()
    datasets: frozenset[str] = frozenset()
    """Those that a mean is over."""
    known: bool = True
    """False where only the number of rows is known, as in VL-CheckList's own files."""

    def against(self, other: "Basis") -> str:
        """Why a score on this basis cannot be ranked with one on `other`."""
        if self.datasets != other.datasets:
            return f"other datasets ({len(self.datasets)} against {len(other.datasets)})"
        if self.known != other.known:
            return "VL-CheckList's files do not say which rows were scored"
        reasons = []
        if self.rows != other.rows:
            reasons.append(f"other items ({self.rows:,} rows against {other.rows:,})")
        elif self.items != other.items:
            reasons.append("other items")
        if changed := sorted({name for name, _ in self.protocol ^ other.protocol}):
            reasons.append(f"another protocol ({', '.join(changed)})")
        return " and ".join(reasons)


@dataclass(frozen=True)
class Mark:
    """A footnote on a score."""

    sign: str
    name: str
    meaning: str


APART = Mark("≠", "not comparable", "over other items or under another protocol, so not ranked with the rest")
INCOMPLETE = Mark("*", "incomplete", "some of the benchmark's subsets were not run")
CALIBRATED = Mark(
    "†", "calibrated", "the model gives no match probability, so one was fitted on other images"
)
NO_RECORDS = Mark("°", "no records", "taken from the result file, with no paired test")
EDITED = Mark("‡", "edited data", "the annotations are not the authors' file")
TIES = Mark("§", "many ties", "a tenth of the rows or more are ties, which count as wrong")
MARKS = (APART, INCOMPLETE, CALIBRATED, NO_RECORDS, EDITED, TIES)
BY_CATEGORY = "by category"


@dataclass(frozen=True)
class Score:
    value: float
    interval: tuple[float, float] | None
    basis: Basis
    measurement: Measurement | None = None
    blind: bool = False
    marks: frozenset[Mark] = frozenset()
    coverage: tuple[int, int] = (0, 0)
    """The rows of the dataset that were scored, and that it lists."""
    whole: "Score | None" = None
    """Of a blind model that is shown on the others' rows: its score on all of its own."""

    @property
    def is_fraction(self) -> bool:
        return self.measurement.is_fraction if self.measurement else 0 <= self.value <= 1


@dataclass(frozen=True)
class Test:
    difference: Difference
    adjusted_p: float
    """By Holm's method, over all the pairs of models on the line."""

    @property
    def is_real(self) -> bool:
        return self.adjusted_p < LEVEL


@dataclass(frozen=True, eq=False)
class Line:
    """One figure of a dataset or a roll-up, for each model that has it."""

    subject: str
    """The dataset or the benchmark."""
    label: str
    scores: Mapping[str, Score]
    chance: float | None = None
    section: str = ""
    """Names the table of a figure that is not shown beside the headline."""

    @cached_property
    def groups(self) -> list[list[str]]:
        return comparable_groups(self.scores)

    @cached_property
    def scale(self) -> int:
        """100 for fractions, which are shown as percentages, and 1 for any other figure."""
        return 100 if all(score.is_fraction for score in self.scores.values()) else 1

    @property
    def main(self) -> Score:
        """The best score of the main group."""
        return self.scores[self.groups[0][0]]

    @cached_property
    def tests(self) -> dict[tuple[str, str], Test]:
        """For each comparable pair with records, the better model first."""
        differences = {}
        for group in self.groups:
            for first, second in combinations(group, 2):
                one, other = self.scores[first].measurement, self.scores[second].measurement
                if one is not None and other is not None:
                    differences[first, second] = paired_test(one, other)
        adjusted = holm([difference.p for difference in differences.values()])
        return {pair: Test(gap, p) for (pair, gap), p in zip(differences.items(), adjusted, strict=True)}

    @cached_property
    def leaders(self) -> frozenset[str]:
        """The best of the main group, and those that a test cannot tell from it. Nobody leads alone."""
        # Categories are often so small that every model would be named.
        if self.section == BY_CATEGORY:
            return frozenset()
        best, *rest = self.groups[0]
        level = [
            model
            for model in rest
            if self.scores[model].value == self.main.value
            or ((best, model) in self.tests and not self.tests[best, model].is_real)
        ]
        return frozenset([best, *level] if rest else [])

    def rank(self, model: str) -> int | None:
        """Its place in its own group, shared by equal scores. None if it is comparable with no other."""
        group = next((group for group in self.groups if model in group), [])
        if len(group) < 2:
            return None
        return 1 + sum(self.scores[other].value > self.scores[model].value + 1e-12 for other in group)

    def why_apart(self, model: str) -> str:
        """Empty for a model of the main group."""
        return self.scores[model].basis.against(self.main.basis)

    def marks(self, model: str) -> list[Mark]:
        own = self.scores[model].marks | ({APART} if model not in self.groups[0] else set())
        return [mark for mark in MARKS if mark in own]

    @property
    def solved_by(self) -> str | None:
        """A blind model that gets halfway from chance to perfect, with its whole interval above chance."""
        if self.chance is None:
            return None
        for model in (model for group in self.groups for model in group if self.scores[model].blind):
            for score in filter(None, (self.scores[model], self.scores[model].whole)):
                if (
                    score.value >= (1 + self.chance) / 2
                    and score.interval
                    and score.interval[0] > self.chance
                ):
                    return model
        return None


def comparable_groups(scores: Mapping[str, Score]) -> list[list[str]]:
    """The models by basis, each group best first. The first group, the main one, has the most that see."""
    groups: dict[Basis, list[str]] = {}
    for model in sorted(scores, key=lambda model: (-scores[model].value, model)):
        groups.setdefault(scores[model].basis, []).append(model)

    def weight(basis: Basis) -> tuple[int, int, bool, int, str]:
        sighted = sum(not scores[model].blind for model in groups[basis])
        return -sighted, -len(basis.datasets), not basis.known, -basis.rows, min(groups[basis])

    return [groups[basis] for basis in sorted(groups, key=weight)]
