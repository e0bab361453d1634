"""Scores from a server. A reply is kept under its photo's content and its caption, so a cached run decodes no photo."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import cast

from vlbench.engine.asking import MOST_FAILURES_IN_A_ROW, JudgeClient, KeyedQuestion, Reply
from vlbench.engine.core import Engine
from vlbench.engine.methods import is_users
from vlbench.engine.photos import Photo
from vlbench.errors import ImageError, UnansweredError, UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.interfaces.judge import NoAnswer
from vlbench.interfaces.model import Model
from vlbench.interfaces.served import ServedScorer
from vlbench.interfaces.task import Cost
from vlbench.storage.cache import key_of


def asks_a_server(model: Model) -> bool:
    """Return True if the engine asks this model's questions. A user's own `score` is called like any other."""
    return isinstance(model, ServedScorer) and not is_users(model, "score")


def served_cost(engine: Engine, requests: Sequence[tuple[ImageRef, Sequence[str]]]) -> Cost:
    """Return the cost of the distinct pairs that have no reply yet. It is nothing for a model that is not served."""
    if not asks_a_server(engine.model):
        return Cost()
    photos = engine.digests.photos(ref for ref, _ in requests)
    by_photo: dict[bytes, list[Sequence[str]]] = {}
    for ref, captions in requests:
        if isinstance(photo := photos[ref], Photo):
            by_photo.setdefault(photo.key, []).append(captions)
    client, pairs, cached = JudgeClient(engine), 0, 0
    has_replies = client.has_replies()
    for photo_key, lists in by_photo.items():
        distinct = set(chain.from_iterable(lists))
        pairs += len(distinct)
        if has_replies:
            cached += len(client.kept(key_of(photo_key, caption) for caption in distinct))
    if not cached:
        return Cost(f"The server is asked {pairs:,} questions.", pairs)
    sentence = f"The server is asked {pairs - cached:,} of {pairs:,} questions; the others are in the cache."
    return Cost(sentence, pairs - cached)


def served_scores(
    engine: Engine, pairs: Sequence[tuple[Photo, Sequence[str]]]
) -> Iterator[tuple[int, list[float | UnansweredError] | ImageError]]:
    """Yield (index, a score for each caption) for each photo. A pair with no usable reply has an error instead."""
    scorer, useless = cast(ServedScorer, engine.model), 0
    for index, replies in _replies(engine, scorer, pairs):
        if isinstance(replies, ImageError):
            yield index, replies
            continue
        scores = [_score(scorer, reply) for reply in replies]
        # A model that answers neither yes nor no would otherwise be paid for every pair.
        useless = useless + 1 if all(isinstance(score, UnansweredError) for score in scores) else 0
        if useless >= MOST_FAILURES_IN_A_ROW:
            raise UserError(
                f"{engine.name} gave no usable answer about {useless} photos in a row: {scores[-1]}."
            )
        yield index, scores


def _replies(
    engine: Engine, scorer: ServedScorer, pairs: Sequence[tuple[Photo, Sequence[str]]]
) -> Iterator[tuple[int, Sequence[Reply] | ImageError]]:
    client = JudgeClient(engine)
    keys = [[key_of(photo.key, caption) for caption in captions] for photo, captions in pairs]
    kept: Mapping[bytes, Reply] = client.kept(key for own in keys for key in own)
    new = []
    for index, own in enumerate(keys):
        if all(key in kept for key in own):
            yield index, [kept[key] for key in own]
        else:
            new.append(index)

    def questions() -> Iterator[tuple[tuple[int, ImageError | None], list[KeyedQuestion]]]:
        for place, picture in engine.map_photos(
            [pairs[index][0] for index in new], lambda some, _: some, "score"
        ):
            index = new[place]
            if isinstance(picture, ImageError):
                yield (index, picture), []
            else:
                asked = (scorer.question(picture, caption) for caption in pairs[index][1])
                yield (index, None), list(map(KeyedQuestion.of, asked, keys[index]))

    with closing(client.ask_all(questions())) as finished:
        for (index, error), replies in finished:
            yield index, error or replies


def _score(scorer: ServedScorer, reply: Reply) -> float | UnansweredError:
    if isinstance(reply, NoAnswer):
        return UnansweredError(reply.reason)
    try:
        return scorer.score_of(reply)
    except NoAnswer as failure:
        return UnansweredError(failure.reason)
