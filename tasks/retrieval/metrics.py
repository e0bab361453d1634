"""From the standings of all queries to records and figures."""

from collections.abc import Iterator
from fractions import Fraction
from math import comb, fsum
from statistics import median

from vlbench.interfaces.task import Figure, Json, Record, Summary, Table
from vlbench.storage.cache import key_of
from vlbench.tasks.retrieval.ranks import Gallery, Standing, Standings

KS = (1, 5, 10)
TO_IMAGE, TO_TEXT = "text to image", "image to text"
PREFIXES = {TO_IMAGE: "image_retrieval", TO_TEXT: "text_retrieval"}
_DECIMALS = 10


def summarise(
    gallery: Gallery, standings: Standings, formula: str, protocol: Json, truncated: int
) -> Summary:
    by_direction = dict(zip(PREFIXES, standings, strict=True))
    metrics: Json = {}
    figures: dict[str, Figure] = {}
    for direction, queries in by_direction.items():
        for k in KS:
            name = f"{PREFIXES[direction]}_recall@{k}"
            metrics[name] = float(Fraction(sum(query.recall(k) for query in queries), len(queries)))
            figures[name] = Figure(f"{direction}, R@{k}", value=name, chance=_chance(gallery, direction, k))
        metrics[f"{PREFIXES[direction]}_median_rank"] = median(query.rank for query in queries)
    headline = Figure(
        "mean R@1",
        value="recall@1",
        by="direction",
        weights=dict.fromkeys(PREFIXES, 1.0),
        chance=fsum(_chance(gallery, direction, 1) for direction in PREFIXES) / 2,
    )
    sizes = {"images": len(gallery.items), "captions": len(gallery.captions)}
    contents = sorted(ascii(sorted(item.captions)) for item in gallery.items)
    ties = sum(query.tied > 0 for queries in standings for query in queries)
    rows = [
        (
            direction,
            *(f"{metrics[f'{prefix}_recall@{k}']:.1%}" for k in KS),
            f"{len(by_direction[direction]):,}",
        )
        for direction, prefix in PREFIXES.items()
    ]
    return Summary(
        records=list(_records(gallery, standings)),
        figures={"total_acc": headline, **figures},
        metrics=metrics,
        formula=formula,
        counts=sizes | {"ties": ties, "truncated": truncated},
        protocol={"gallery": sizes | {"captions_hash": key_of(*contents).hex()}, **protocol},
        tables=[Table("Recall", ("direction", *(f"R@{k}" for k in KS), "queries"), rows, minor=True)],
        notes=_notes(standings, truncated),
    )


def _records(gallery: Gallery, standings: Standings) -> Iterator[Record]:
    """For each image: itself as a query, and then each of its captions."""
    of_captions, of_images = standings
    paths = [item.images[0].path for item in gallery.items]
    for index, item in enumerate(gallery.items):
        query, shared = of_images[index], {"id": item.id, "img_path": paths[index]}
        found = [
            {"text": gallery.captions[each], "score": _short(score), "own": gallery.owners[each] == index}
            for each, score in query.found
        ]
        yield shared | _record(TO_TEXT, gallery.captions[query.answer], query, found)
        for caption, query in zip(item.captions, of_captions[gallery.answers_of_images[index]], strict=True):
            found = [
                {"img_path": paths[each], "score": _short(score), "own": each == index}
                for each, score in query.found
            ]
            yield shared | _record(TO_IMAGE, caption, query, found)


def _record(direction: str, text: str, query: Standing, found: list[Json]) -> Record:
    recalls = {k: float(query.recall(k)) for k in KS}
    return {
        "direction": direction,
        "text": text,
        "rank": query.rank,
        "tied": query.tied,
        "score": None if query.score is None else _short(query.score),
        "found": found,
        "recall@1": recalls[1],
        **{f"{PREFIXES[direction]}_recall@{k}": value for k, value in recalls.items()},
        "result": "correct" if query.rank == 1 else "incorrect",
    }


def _short(score: float) -> float:
    return float(f"{score:.{_DECIMALS}g}")


def _chance(gallery: Gallery, direction: str, k: int) -> float:
    """The recall of a random order."""
    if direction == TO_IMAGE:
        return min(1.0, k / len(gallery.items))
    total = len(gallery.captions)
    k = min(k, total)
    misses = sum(comb(total - len(item.captions), k) for item in gallery.items)
    return 1 - misses / (comb(total, k) * len(gallery.items))


def _notes(standings: Standings, truncated: int) -> list[str]:
    notes = []
    if shared := sum(0 < query.recall(1) < 1 for queries in standings for query in queries):
        lost = fsum(sum(query.rank == 1 for query in queries) / len(queries) for queries in standings) / 2
        notes.append(
            f"Queries whose right answer ties with a wrong one for first place: {shared:,}. Each counts by its "
            f"chance in a random order of the tied. If they were all lost, total_acc would be {lost:.2%}."
        )
    if truncated:
        notes.append(f"Captions cut to the length that the model reads: {truncated:,}.")
    return notes
