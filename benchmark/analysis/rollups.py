"""A suite's means, with their intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from vlbench.analysis.comparison import Line, comparable_groups
from vlbench.analysis.entries import Entry
from vlbench.analysis.scores import INCOMPLETE, Basis, Score
from vlbench.analysis.statistics import Measurement, interval_of, mean_of
from vlbench.config.suites import RollUp, built_in_roll_ups, for_task

_MOST_WITHOUT_MEAN = 8


def suites_of(entries: Sequence[Entry]) -> list[RollUp]:
    """Return the suites that the results carry, and the built-in ones that name their datasets.

    A suite that was edited is carried in several forms. The form of the latest result counts.
    """
    by_age = sorted(entries, key=lambda entry: entry.stored.output.result.stat().st_mtime_ns)
    carried = {(suite.name, suite.task): suite for entry in by_age for suite in entry.result.suites}.values()
    taken = {suite.name for suite in carried}
    suites = [*carried, *(suite for suite in built_in_roll_ups() if suite.name not in taken)]
    suites = for_task(suites, entries[0].result.task)
    present = {entry.dataset for entry in entries}
    found = [suite for suite in suites if len(suite.datasets) > 1 and present.intersection(suite.datasets)]
    return sorted(found, key=lambda suite: (-len(present.intersection(suite.datasets)), suite.name))


def lines_of(suite: RollUp, entries: Sequence[Entry], headlines: Mapping[str, Line]) -> dict[str, Line]:
    """Return the `headlines` without the scores on users' files that only share a name with one of the suite's.

    A result on a user's file belongs to a user's suite if some result on that very file was scored for the suite.
    """
    members = [entry for entry in entries if suite.name in (own.name for own in entry.result.suites)]
    if suite in built_in_roll_ups() or not members:
        return dict(headlines)
    sources = {entry.result.run.source for entry in members}
    # A result that does not say which file it is of can only go by its name.
    unstated = {entry.dataset for entry in members if not entry.result.run.source}
    strangers = {
        (entry.dataset, entry.model)
        for entry in entries
        if entry.result.run.source not in {None, *sources} and entry.dataset not in unstated
    }
    kept = {
        name: {model: score for model, score in line.scores.items() if (name, model) not in strangers}
        for name, line in headlines.items()
    }
    return {name: replace(headlines[name], scores=scores) for name, scores in kept.items() if scores}


def roll_up(suite: RollUp, mean: RollUp, headlines: Mapping[str, Line]) -> Line | None:
    """`mean`, a part of `suite`, for each model that has any of its datasets, whose lines are in `headlines`.

    None if there is none, or if their figures are of different kinds.
    """
    lines = {name: headlines[name] for name in mean.datasets if name in headlines}
    if len({(line.percent, line.higher_is_better) for line in lines.values()}) != 1:
        return None
    by_model: dict[str, dict[str, Score]] = {}
    for name, line in lines.items():
        for model, score in line.scores.items():
            by_model.setdefault(model, {})[name] = score
    scores = {model: _score(mean, own) for model, own in by_model.items()}
    shared = scores[comparable_groups(scores)[0][0]].basis.datasets
    for model, own in by_model.items():
        # A blind model also runs on the subsets whose photos the others lacked.
        if scores[model].blind and own.keys() > shared:
            scores[model] = _score(mean, {name: own[name] for name in shared})
    chances = {line.chance for line in lines.values()}
    return replace(
        next(iter(lines.values())),
        subject=suite.name,
        name=mean.name,
        label="Average" if mean is suite else mean.label,
        scores=scores,
        chance=chances.pop() if len(chances) == 1 else None,
        base=next((line.base for line in lines.values() if line.base), None),
        baselines={},
        withheld="",
        references=(),
        remarks=(),
    )


def averages(headlines: Sequence[Line]) -> list[RollUp]:
    """Return a mean for each set of alike datasets that are in no suite, where they are too many for a table each."""
    headlines = [line for line in headlines if line.subject != "demo"]
    if len(headlines) <= _MOST_WITHOUT_MEAN:
        return []
    alike: dict[tuple[float | None, str, bool, bool], list[str]] = {}
    for line in headlines:
        alike.setdefault((line.chance, line.label, line.percent, line.higher_is_better), []).append(
            line.subject
        )
    means = []
    for (chance, label, *_), names in alike.items():
        kind = f"{label}, chance {chance:.1%}" if chance else label
        name = f"{len(names)} datasets ({kind})" if len(alike) > 1 else f"{len(names)} datasets"
        means.append(RollUp(name, tuple(names)))
    return [mean for mean in means if len(mean.parts) > 1]


def explained(means: Sequence[RollUp]) -> str:
    """How each of `means` is formed."""
    ways = {
        "weighted by rows": [mean.label for mean in means if mean.by_rows],
        "unweighted": [mean.label for mean in means if not mean.by_rows],
    }
    used = {way: labels for way, labels in ways.items() if labels}
    if len(used) == 1:
        return next(iter(used))
    return "; ".join(f"{', '.join(labels)}: {way}" for way, labels in used.items())


def _score(mean: RollUp, own: Mapping[str, Score]) -> Score:
    weights = mean.weights({name: score.basis.rows for name, score in own.items()})
    parts = [own[name] for name in weights]
    bases = {name: own[name].basis for name in weights}

    def combined(measurements: Sequence[Measurement | None]) -> Measurement | None:
        known = [one for one in measurements if one is not None]
        return mean_of(known, list(weights.values())) if len(known) == len(parts) else None

    found = combined([part.measurement for part in parts])
    ties = sum(weight * own[name].ties for name, weight in weights.items())
    score = Score(
        value=sum(weight * own[name].value for name, weight in weights.items()),
        interval=None if found is None else interval_of(found),
        basis=Basis(
            items=tuple((basis.items, basis.rows) for basis in bases.values()),
            rows=sum(basis.rows for basis in bases.values()),
            protocol=frozenset(
                (rule, f"{name} {value}") for name, basis in bases.items() for rule, value in basis.protocol
            ),
            datasets=frozenset(weights),
            known=all(basis.known for basis in bases.values()),
            photos=tuple(basis.photos for basis in bases.values()),
        ),
        measurement=found,
        blind=all(part.blind for part in parts),
        marks=frozenset(mark for part in parts for mark in part.marks),
        coverage=(sum(part.coverage[0] for part in parts), sum(part.coverage[1] for part in parts)),
        guessing=combined([part.guessing or part.measurement for part in parts]) if ties else None,
        ties=ties,
    )
    return score if len(parts) == len(mean.datasets) else replace(score, marks=score.marks | {INCOMPLETE})
