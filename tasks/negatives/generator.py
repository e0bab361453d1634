"""The way from true captions to rows with a false one."""

import random
from collections.abc import Sequence

from vlbench.tasks.negatives import english
from vlbench.tasks.negatives.exchange import exchange_between_photos
from vlbench.tasks.negatives.plausibility import ContextModel
from vlbench.tasks.negatives.slots import Caption, Slot, find_slots, is_safe, read_caption
from vlbench.tasks.negatives.swaps import swap_within_captions
from vlbench.tasks.negatives.tally import Reason, Tally
from vlbench.tasks.negatives.words import Lexicon, WordList


def make_negatives(
    captions: Sequence[Sequence[str]], lexicon: Lexicon, seed: int = 0, loose: bool = False
) -> Tally:
    """Return the rows that can be made of each photo's `captions`, and why the other captions gave none."""
    tally = Tally()
    photos = [
        [read_caption(photo, text, lexicon) for text in _distinct(texts)]
        for photo, texts in enumerate(captions)
    ]
    tally.repeated = sum(map(len, captions)) - sum(map(len, photos))
    slots_of: dict[WordList, list[Slot]] = {words: [] for words in lexicon.lists}
    for caption in (caption for photo in photos for caption in photo):
        if not english.is_english(caption.words):
            tally.not_english.append(caption.text)
        elif slots := list(find_slots(caption, lexicon)):
            for slot in slots:
                slots_of[slot.term.words].append(slot)
        else:
            tally.unlisted += 1
    for words, slots in slots_of.items():
        # Each list has its own generator, so that adding a list of words leaves the others' choices alone.
        _use_list(slots, photos, random.Random(f"{seed} {words.category}"), loose, tally)
    return tally


def _use_list(
    slots: Sequence[Slot], photos: Sequence[Sequence[Caption]], rng: random.Random, loose: bool, tally: Tally
) -> None:
    for slot in slots:
        tally.pass_over(slot.term.words.category, slot.caption, Reason.UNSAFE)
    if safe := list(filter(is_safe, slots)):
        model = ContextModel(slots, rng)
        exchange_between_photos(safe, model, photos, rng, loose, tally)
        swap_within_captions(safe, model, photos, rng, tally)


def _distinct(texts: Sequence[str]) -> list[str]:
    """Return the captions less those that differ from an earlier one only in case, spaces or the final stop."""
    first: dict[str, str] = {}
    for text in texts:
        first.setdefault(" ".join(text.lower().split()).rstrip(" ."), text.strip())
    return list(first.values())
