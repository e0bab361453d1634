"""Exchanging a word between the captions of two photos, so that it is false as often as it is true.

The two captions have the same words around the slot, so word counts and word pairs are balanced exactly.
Among such partners, those are taken whose other words say least about which word belongs to which.
"""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vlbench.tasks.negatives import english
from vlbench.tasks.negatives.english import Phrase
from vlbench.tasks.negatives.plausibility import NAT, ContextModel
from vlbench.tasks.negatives.rows import Negatives, Reason
from vlbench.tasks.negatives.slots import Photo, Slot
from vlbench.tasks.negatives.words import Kind, WordList

_CHUNK = 256
"""Partners are sought among this many slots at a time, which keeps the time linear."""
_PAIRS_BETWEEN_PRUNING = 256
_UNSEEN_ODDS = 0.5
"""What the counts miss favours the true captions on average, by this share of the evidence's uncertainty."""
_WAITING = 8 * NAT
"""A slot that could pair with its whole chunk waits as if it cost this much more, so that fewer are left over."""


class _Round(NamedTuple):
    context: Callable[[Slot], Hashable]
    """What two partners must share."""
    caution: float
    """How much the evidence's uncertainty costs, beside the expected log-odds."""
    limit: float
    """The highest cost that is accepted."""


def exchange_between_photos(
    slots: Sequence[Slot],
    model: ContextModel,
    photos: Sequence[Photo],
    rng: random.Random,
    loose: bool,
    negatives: Negatives,
) -> None:
    """Add to `negatives` two rows for each pair of one list's safe slots that exchange their terms."""
    word_list = slots[0].term.word_list
    reasons = np.full(len(slots), Reason.NO_PARTNER)
    free = dict.fromkeys(range(len(slots)))
    for round_ in _rounds(word_list, loose):
        for chunk in _chunks(slots, list(free), round_.context, rng):
            members = [slots[index] for index in chunk]
            entries = np.array([slot.term.entry for slot in members])
            rivals = _rivals(members, entries)
            false = rivals & _false_for_both(members, entries, photos)
            evidence = model.evidence(members)
            expected = evidence.log_odds + _UNSEEN_ODDS * evidence.uncertainty
            costs = abs(expected) + round_.caution * evidence.uncertainty
            fair = false & (costs <= round_.limit)
            # The last test that a slot passes with some partner gives its reason, should it get no row.
            reached = np.select(
                [fair.any(1), false.any(1), rivals.any(1)],
                [Reason.LEFT_OVER, Reason.GUESSABLE, Reason.MAY_BE_TRUE],
                Reason.NO_PARTNER,
            )
            reasons[chunk] = np.maximum(reasons[chunk], reached)
            for one, other in _cheapest_pairs(fair, costs):
                first, second = members[one], members[other]
                negatives.add(word_list.category, [[(first, second.term)], [(second, first.term)]])
                if round_.limit == math.inf:
                    negatives.loose += 2
                del free[chunk[one]], free[chunk[other]]
    for index in free:
        negatives.pass_over(word_list.category, slots[index].caption, Reason(reasons[index]))


def _chunks(
    slots: Sequence[Slot], free: list[int], context: Callable[[Slot], Hashable], rng: random.Random
) -> Iterator[list[int]]:
    """Yield the indices of slots that share their form and their context, and hold more than one entry."""
    rng.shuffle(free)
    buckets = defaultdict(list)
    for index in free:
        buckets[slots[index].term.form, context(slots[index])].append(index)
    for bucket in buckets.values():
        count = math.ceil(len(bucket) / _CHUNK)
        for chunk in (bucket[start::count] for start in range(count)):
            if len({slots[index].term.entry for index in chunk}) > 1:
                yield chunk


def _rivals(slots: Sequence[Slot], entries: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return which slots hold different entries. If `a` must become `an`, the word before it must be shared too."""
    rivals: NDArray[np.bool_] = entries[:, None] != entries
    if slots[0].before[-1:] in english.ARTICLES:
        articles = np.array([english.article_for(slot.term.text) for slot in slots])
        previous = np.array([" ".join(slot.before[-2:-1]) for slot in slots])
        rivals &= (articles[:, None] == articles) | (previous[:, None] == previous)
    return rivals


def _false_for_both(
    slots: Sequence[Slot], entries: NDArray[np.int64], photos: Sequence[Photo]
) -> NDArray[np.bool_]:
    """Return the pairs in which no caption of either photo suggests the other's entry."""
    cues = slots[0].term.word_list.cues
    present, columns = np.unique(entries, return_inverse=True)
    of_photo = {
        photo: [not cues[entry].isdisjoint(photos[photo].cues) for entry in present]
        for photo in {slot.caption.photo for slot in slots}
    }
    suggested = np.array([of_photo[slot.caption.photo] for slot in slots], bool)[:, columns]
    false: NDArray[np.bool_] = np.logical_not(suggested | suggested.T)
    return false


def _cheapest_pairs(allowed: NDArray[np.bool_], costs: NDArray[np.float32]) -> Iterator[tuple[int, int]]:
    """Yield the cheapest allowed pair again and again. Slots with few partners go ahead of those with many."""
    firsts, seconds = np.nonzero(np.triu(allowed))
    waits = _WAITING * allowed.sum(1) // len(allowed)
    order = np.argsort(costs[firsts, seconds] + waits[firsts] + waits[seconds], kind="stable")
    pairs, is_free = np.stack([firsts[order], seconds[order]], 1), np.ones(len(allowed), bool)
    while len(pairs):
        for one, other in pairs[:_PAIRS_BETWEEN_PRUNING].tolist():
            if is_free[one] and is_free[other]:
                is_free[one] = is_free[other] = False
                yield one, other
        pairs = pairs[is_free[pairs[:, 0]] & is_free[pairs[:, 1]]]


def _up_to_first_kept_word(words: Phrase, skipped: frozenset[str] = frozenset()) -> Phrase:
    """Return the words up to the first that is not `skipped`, and that word, with `a` for `an` and no full stop."""
    end = next((index + 1 for index, word in enumerate(words) if word not in skipped), len(words))
    return tuple("a" if word == "an" else word for word in words[:end] if word != ".")


def _phrase(slot: Slot) -> Hashable:
    """Of "a brown dog on the bed", with the slot at "dog", this is "brown" and "on the bed"."""
    return tuple(
        _up_to_first_kept_word(side, english.FUNCTION_WORDS) for side in (slot.before[::-1], slot.after)
    )


def _neighbours(slot: Slot) -> Hashable:
    return _up_to_first_kept_word(slot.before[::-1]), _up_to_first_kept_word(slot.after, english.DETERMINERS)


def _adjacent(slot: Slot) -> Hashable:
    return _up_to_first_kept_word(slot.before[::-1]), _up_to_first_kept_word(slot.after)


def _next_word(slot: Slot) -> Hashable:
    """Whether `a` precedes is shared too, or a mass noun could take a count noun's place."""
    return slot.before[-1:] in english.ARTICLES, _up_to_first_kept_word(slot.after[:1])


def _rounds(word_list: WordList, loose: bool) -> list[_Round]:
    """Return the rounds in which a list's slots seek a partner, from the closest context to the widest choice.

    A colour or a number depends on little but its noun, while an object depends on the whole caption. The limits
    were chosen so that distilgpt2 is near chance on COCO's and SugarCrepe's captions.
    """
    if word_list.kind is Kind.ADJECTIVE:
        rounds = [_Round(context, 0, 8 * NAT) for context in (_phrase, _neighbours)]
    else:
        rounds = [_Round(_phrase, 0.5, 4 * NAT)]
    if word_list.kind in (Kind.VERB, Kind.PREPOSITION):
        rounds.append(_Round(_neighbours, 0.25, 3.5 * NAT))
    if word_list.kind is Kind.PREPOSITION:
        rounds.append(_Round(_adjacent, 0.25, 1.75 * NAT))
    if loose:
        # A verb must suit its object, or a man ends up wearing a baby.
        is_movable = word_list.kind in (Kind.NOUN, Kind.ADJECTIVE) and not word_list.after
        last = (_adjacent, _next_word) if is_movable else ()
        rounds += [_Round(context, 1, math.inf) for context in (_phrase, _neighbours, *last)]
    return rounds
