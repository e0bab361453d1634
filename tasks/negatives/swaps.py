"""Swapping two attributes or two objects within one caption, which tests whether a model binds them."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from vlbench.tasks.negatives import english
from vlbench.tasks.negatives.english import Phrase
from vlbench.tasks.negatives.plausibility import NAT, ContextModel
from vlbench.tasks.negatives.slots import Caption, Slot
from vlbench.tasks.negatives.tally import Reason, Tally

_TOLERANCE = NAT
_ONE_WAY = re.compile(
    r"(is |are )?("
    r"(\w+ing |sits? |stands? )?(on|on top of|atop|above|under|underneath|beneath|below|behind|in front of|inside)"
    r"|holding|holds|carrying|feeding|feeds|chasing|chases|following|pulling|pushing|towing|riding|helping|helps"
    r"|\w+ing (an?|the|some) (\w+ ){1,2}(and|while|as|next to|near|beside|behind|in front of|to|for)"
    r")( an?| the| some)?( \w+)?"
)
"""The words between two objects that cannot change places: "behind a", "feeding the", or "cutting a cake near a"."""
_REACH = 4
"""Another caption gives an attribute to a noun if the two are at most this many words apart."""


class _Swap(NamedTuple):
    first: Slot
    second: Slot
    lead: int
    """By how much the other photos' captions favour the true order."""


def swap_within_captions(
    slots: Sequence[Slot],
    model: ContextModel,
    photos: Sequence[Sequence[Caption]],
    rng: random.Random,
    tally: Tally,
) -> None:
    """Add to `tally` the swaps among one list's safe slots, which are in the order of the text.

    Most swaps are unlikely, as "blue grass and a green sky" is. So a swap is kept only together with another
    whose false order is favoured as much as its own true order is.
    """
    words = slots[0].term.words
    is_object = words.aspect == "object"
    if not (is_object or words.modifies):
        return
    category = "Swap/object" if is_object else "Swap/attribute"
    swaps: dict[Caption, _Swap] = {}
    for first, second in pairwise(slots):
        caption, one, other = first.caption, first.term, second.term
        if caption is not second.caption or one.entry == other.entry or one.form != other.form:
            continue
        if not (_are_related if is_object else _describe_two_nouns)(first, second):
            tally.pass_over(category, caption, Reason.UNSAFE)
        elif (_is_reversed_elsewhere if is_object else _is_bound_elsewhere)(
            first, second, photos[caption.photo]
        ):
            tally.pass_over(category, caption, Reason.MAY_BE_TRUE)
        else:
            tally.pass_over(category, caption, Reason.GUESSABLE)
            swaps[caption] = _Swap(first, second, int(model.evidence([first, second]).lead[0, 1]))
    for pair in _balanced(list(swaps.values()), rng):
        tally.add(category, [[(first, second.term), (second, first.term)] for first, second, _ in pair])


def _describe_two_nouns(first: Slot, second: Slot) -> bool:
    """In "a red bus and a blue bus" the swap changes nothing, and in "a red brick house" the noun is further on."""
    nouns = _noun(first), _noun(second)
    return all(nouns) and set(nouns[0]).isdisjoint(nouns[1])


def _noun(slot: Slot) -> Phrase:
    """Return the stems of the words after an attribute, up to the next function word or mark."""
    noun: Phrase = ()
    for word in slot.after[:_REACH]:
        if not english.is_content(word):
            break
        noun += english.stems(word)
    return noun


def _is_bound_elsewhere(first: Slot, second: Slot, captions: Sequence[Caption]) -> bool:
    """Return True if another caption has either attribute near the noun that the swap gives it."""
    for slot, term in ((first, second.term), (second, first.term)):
        noun, signs = _noun(slot), term.words.signs[term.entry]
        for caption in captions:
            stems = () if caption is slot.caption else english.stems(caption.text)
            for index, stem in enumerate(stems):
                around = stems[max(0, index - _REACH) : index + _REACH + 1]
                if stem in noun and any(sign[0] in around for sign in signs):
                    return True
    return False


def _are_related(first: Slot, second: Slot) -> bool:
    """Return True if the two objects have different roles, as they do not in "a dog next to a cat"."""
    between = " ".join(first.after[: second.start - first.end])
    is_modifier = any(not word.endswith("ing") for word in second.after[:1] if english.is_content(word))
    return bool(_ONE_WAY.fullmatch(between)) and not is_modifier and "and" not in first.before[-2:]


def _is_reversed_elsewhere(first: Slot, second: Slot, captions: Sequence[Caption]) -> bool:
    """Return True if another caption names the second object before the first."""
    for caption in captions:
        stems = english.stems(caption.text)
        one, other = (
            [index for index, stem in enumerate(stems) if (stem,) in slot.term.words.signs[slot.term.entry]]
            for slot in (first, second)
        )
        if one and other and other[0] < one[-1]:
            return True
    return False


def _balanced(swaps: list[_Swap], rng: random.Random) -> Iterator[tuple[_Swap, _Swap]]:
    """Yield pairs of swaps whose leads are opposite, to within the tolerance."""
    rng.shuffle(swaps)
    ahead = sorted((swap for swap in swaps if swap.lead > 0), key=lambda swap: swap.lead)
    behind = sorted((swap for swap in swaps if swap.lead <= 0), key=lambda swap: -swap.lead)
    while ahead and behind:
        gap = ahead[-1].lead + behind[-1].lead
        if abs(gap) <= _TOLERANCE:
            yield ahead.pop(), behind.pop()
        else:
            (ahead if gap > 0 else behind).pop()
