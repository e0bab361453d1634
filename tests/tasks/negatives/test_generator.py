import hashlib
import json
import random
import re
import runpy
import tracemalloc
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlbench.tasks.negatives import english
from vlbench.tasks.negatives.generator import make_negatives
from vlbench.tasks.negatives.rows import Reason
from vlbench.tasks.negatives.words import Lexicon

LEXICON = Lexicon()
TOOL = Path(__file__).parents[3] / "tools/negatives.py"


def negatives(*photos, **options):
    """Return the false captions by their true one. A photo is one caption or a list of them."""
    captions = [[photo] if isinstance(photo, str) else photo for photo in photos]
    return {row.positive: row.negative for row in make_negatives(captions, LEXICON, **options).rows()}


@pytest.mark.parametrize(
    ("one", "other", "category"),
    [
        ("A {dog} on a bed.", "A {cat} on a bed.", "Object/animal"),
        ("a {red} bus", "a {blue} bus", "Attribute/color"),
        ("a {wooden} bench", "a {metal} bench", "Attribute/material"),
        ("it is made of {wood}.", "it is made of {metal}.", "Attribute/material"),
        ("next to {two} cows", "next to {three} cows", "Count/number"),
        ("a {huge} kite", "a {tiny} kite", "Attribute/size"),
        ("the door is {open}", "the door is {closed}", "Attribute/state"),
        ("a man is {sitting} by a tree", "a man is {standing} by a tree", "Attribute/action"),
        ("a cat {on top of} a car", "a cat {under} a car", "Relation/spatial"),
        ("a boy {throws} a ball", "a boy {catches} a ball", "Relation/action"),
        ("{two} zebras", "{four} zebras", "Count/number"),
        ("some {hot dogs} on a tray", "some {pizzas} on a tray", "Object/food"),
    ],
)
def test_two_photos_exchange_their_words(one, other, category):
    word, rival = (re.search("{(.*)}", text)[1] for text in (one, other))
    template = re.sub("{.*}", "{}", one)
    rows = make_negatives([[template.format(word)], [template.format(rival)]], LEXICON).rows()
    assert rows == [
        (0, template.format(word), template.format(rival), category),
        (1, template.format(rival), template.format(word), category),
    ]


@pytest.mark.parametrize(
    ("true", "partner", "false"),
    [
        ("An orange bus.", "a blue bus", "A blue bus."),
        ("A blue bus !", "an orange bus", "An orange bus !"),
        ("A BLUE BUS", "an orange bus", "AN ORANGE BUS"),
        ("Red  bus, parked", "blue bus", "Blue  bus, parked"),
        ("A Red Bus", "a blue bus", "A Blue Bus"),
        ("cat ON bed", "cat under bed", "cat UNDER bed"),
        ("He has a TV", "he has a laptop", "He has a laptop"),
    ],
)
def test_case_articles_spaces_and_stops_are_kept(true, partner, false):
    assert negatives(true, partner)[true] == false


@pytest.mark.parametrize(
    ("word", "article"),
    [
        ("apple", "an"),
        ("unicycle", "a"),
        ("unripe", "an"),
        ("hourglass", "an"),
        ("SUV", "an"),
        ("USB hub", "a"),
    ],
)
def test_the_article_follows_the_sound(word, article):
    assert english.article_for(word) == article


@pytest.mark.parametrize(
    "photos",
    [
        pytest.param((["a red bus", "a blue sky"], "a blue bus"), id="another caption has the word"),
        pytest.param((["a red bus", "its navy-striped side"], "a blue bus"), id="a narrower word"),
        pytest.param((["a cat on a bed", "two Puppies' toys"], "a dog on a bed"), id="a form of a synonym"),
        pytest.param((["a man on a bed", "a person resting"], "a woman on a bed"), id="a wider word"),
        pytest.param((["a red bus", "a blue bus"],), id="one photo"),
        pytest.param(("a large bus", "a big bus"), id="synonyms"),
        pytest.param(("a cat on a car", "a cat above a car"), id="prepositions that overlap"),
        pytest.param(("the dog on a bed", "the cats on a bed"), id="number"),
        pytest.param(("a red and white bus", "a blue and white bus"), id="joined colours"),
        pytest.param(("there is no red bus", "there is no blue bus"), id="a negation"),
        pytest.param(("a man with a dog on his lap", "a woman with a dog on her lap"), id="a pronoun"),
        pytest.param(("a hot dog on a bed", "a hot cat on a bed"), id="part of a phrase"),
        pytest.param(("a vase sitting on a table", "a vase standing on a table"), id="a thing's pose"),
        pytest.param(("a black man", "a white man"), id="a person's colour"),
        pytest.param(("a red wall", "a blue wall"), id="scenery"),
        pytest.param(("reading the paper", "reading the glass"), id="a material as a noun"),
        pytest.param(("beer IN glass", "beer IN stone"), id="a noun with no article"),
        pytest.param(("orange ON table", "blue ON table"), id="a fruit as a colour"),
        pytest.param(("at least two birds", "at least four birds"), id="a lower bound"),
        pytest.param(("up to two birds", "up to four birds"), id="an upper bound"),
        pytest.param(("more than three cars", "more than five cars"), id="a comparison"),
        pytest.param(("bigger than a cat", "bigger than a horse"), id="a comparison of things"),
        pytest.param(("twenty two cows", "twenty three cows"), id="the end of a number"),
        pytest.param(("two dozen eggs", "three dozen eggs"), id="the start of a number"),
        pytest.param(("2 to five cows", "2 to six cows"), id="a range"),
        pytest.param(("free of metal cups", "free of plastic cups"), id="an absence"),
    ],
)
def test_no_row_is_made_that_may_be_true_or_unsound(photos):
    assert negatives(*photos) == negatives(*photos, loose=True) == {}


def test_loose_exchanges_need_only_the_next_word():
    photos = "he drives a red bus", "we see a big blue bus", "she likes the green bus"
    assert negatives(*photos) == {}
    assert negatives(*photos, loose=True) == {
        "we see a big blue bus": "we see a big green bus",
        "she likes the green bus": "she likes the blue bus",
    }


@pytest.mark.parametrize("seed", range(5))
def test_rare_words_pair_with_the_common_one_so_that_none_is_left_over(seed):
    photos = [[f"{number} cows"] for number in ("two", "two", "two", "three", "four", "five")]
    assert len(make_negatives(photos, LEXICON, seed).rows()) == 6


def test_unshared_words_count_for_more_in_a_small_set():
    photos = "a dog on a bed with a chewed bone", "a cat on a bed with yarn"
    assert negatives(*photos) == {}
    others = [f"the {animal} eats" for animal in ("horse", "cow")] * 4000
    assert negatives(*photos, *others).keys() >= set(photos)


def swaps(*photos):
    rows = make_negatives(photos, LEXICON).rows()
    return {(row.positive, row.negative, row.category) for row in rows if row.category.startswith("Swap")}


def scenes(template, one, other):
    """Return photos in which one order is commoner, so that the other order can balance it."""
    return [[template.format(one, other)]] * 12 + [[template.format(other, one)]] * 8


@pytest.mark.parametrize(
    ("template", "one", "other", "category"),
    [
        ("a {} cup and a {} plate", "red", "blue", "Swap/attribute"),
        ("a {} chasing a {}.", "dog", "cat", "Swap/object"),
        ("a {} cutting a cake next to a {}", "man", "woman", "Swap/object"),
    ],
)
def test_words_are_swapped_within_a_caption(template, one, other, category):
    forth, back = template.format(one, other), template.format(other, one)
    assert swaps(*scenes(template, one, other)) == {(forth, back, category), (back, forth, category)}


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("a {} bus and a {} bus", "red", "blue"),
        ("a {} next to a {}", "dog", "cat"),
        ("a {} and a {}", "dog", "cat"),
        ("a {} riding a horse with a {}", "man", "woman"),
    ],
)
def test_a_swap_that_stays_true_is_not_made(template, one, other):
    assert swaps(*scenes(template, one, other)) == set()


def test_a_swap_that_another_caption_supports_is_not_made():
    photos = scenes("a {} cup and a {} plate", "red", "blue")
    assert swaps(*([*photo, "a red plate", "a red cup"] for photo in photos)) == set()


def test_a_swap_that_nothing_balances_is_not_made():
    photos = [["green grass under a blue sky"]] * 30 + [["a red cup"], ["a white cup"]] * 10
    assert swaps(*photos) == set()


def test_a_swap_of_attributes_needs_a_phrase_that_another_photo_has():
    photos = [["a red cup and a blue plate"], ["the red hat on the blue coat"], ["a red cup"], ["a blue hat"]]
    assert swaps(*photos) == set()
    assert len(swaps(*photos, ["a blue cup"], ["a red cup"])) == 2


def test_each_caption_with_a_word_of_a_category_gives_a_row_or_one_reason():
    photos = [["a red bus"], ["a red bus"], ["a blue bus"], ["a pink hat"], ["no green bus"], ["hello there"]]
    photos += [["a red cup", "A red cup.", "it is blue inside"], ["a blue cup"]]
    made = make_negatives(photos, LEXICON)
    assert len(made.rows()) == 2
    assert made.passed_over()["Attribute/color"] == {
        Reason.LEFT_OVER: 1,
        Reason.NO_PARTNER: 2,
        Reason.UNSAFE: 1,
        Reason.MAY_BE_TRUE: 2,
    }
    assert (made.repeated, made.unlisted) == (1, 1)


@pytest.mark.parametrize(
    "text",
    ["Ein Hund in einem Bus", "Un bus rouge dans la rue", "Una pizza en la mesa", "一只猫", "кот на столе"],
)
def test_other_languages_are_passed_over(text):
    assert make_negatives([[text], ["Red cotton shirt"], ["a café in Los Angeles"]], LEXICON).not_english == [
        text
    ]


def terms(text):
    words = ["a" if word == "an" else word for word in re.findall(r"\w+", text.lower())]
    return [*words, *pairwise(words)]


CAPTIONS = st.tuples(
    st.sampled_from(["a", "the", "two", "three"]),
    st.sampled_from(["red", "blue", "small", "large", ""]),
    st.sampled_from(["dog", "cat", "elephant", "dogs", "cats"]),
    st.sampled_from(["on", "under", "behind", "in front of"]),
    st.sampled_from(["a bed", "a table."]),
).map(" ".join)


@settings(max_examples=20)
@given(st.lists(st.lists(CAPTIONS, min_size=1, max_size=2), min_size=20, max_size=40), st.integers(0, 9))
def test_twins_balance_words_and_pairs_and_add_no_word_of_their_photo(photos, seed):
    rows = make_negatives(photos, LEXICON, seed).rows()
    assert len(set(rows)) == len(rows)
    for twins in zip(rows[::2], rows[1::2], strict=True):
        true, false = (Counter(term for row in twins for term in terms(row[side])) for side in (1, 2))
        assert true == false
        for row in twins:
            added = set(row.negative.split()) - set(row.positive.split()) - {"a", "an"}
            assert added and added.isdisjoint(" ".join(photos[row.photo]).split())


def varied_captions():
    """Return 120 photos, whose captions exchange and swap words of every kind."""
    colours, animals = ["red", "blue", "green", "white"], ["dog", "cat", "horse"]
    verbs = ["chasing", "sitting behind", "standing in front of", "pushing", "pulling"]
    scenes = list(product(colours, animals, verbs, colours, animals))
    return [
        [
            "A {} {} {} a {} {}.".format(*scenes[n * n % 719]),
            f"a {animals[n % 3]} chasing a {animals[n % 2]}",
        ][: 1 + n % 2]
        for n in range(120)
    ]


def test_the_rows_are_the_same_with_any_python_and_numpy():
    """A change to the lists or the rules may change this hash. Measure the figures of docs/diagnose.md again then."""
    rows = make_negatives(varied_captions(), LEXICON).rows()
    assert len({row.category for row in rows}) >= 5
    assert hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16] == "31789bbb21539e04"


def test_a_photos_captions_are_not_read_again_for_each_swap(monkeypatch):
    def calls(size):
        texts, stems = [], english.stems
        captions = [f"a red cup{n} and a blue hat{n} by a dog chasing a cat" for n in range(size)]
        with monkeypatch.context() as patch:
            patch.setattr(english, "stems", lambda text: texts.append(text) or stems(text))
            make_negatives([captions], LEXICON)
        return len(texts)

    assert calls(200) <= 4 * calls(50)


def test_a_long_list_needs_no_memory_for_its_square():
    Path("product.txt").write_text("\n".join(f"gadget{n}" for n in range(5000)))
    lexicon = Lexicon(["product.txt"])
    captions = [[f"shop{n} sells a gadget{n} for sale"] for n in range(1000)]
    tracemalloc.start()
    try:
        assert make_negatives(captions, lexicon).rows()
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()


def test_the_tool_finds_what_word_pairs_give_away_in_a_list_of_two_words():
    twins = [("a whistling kettle", "a whistling toaster"), ("a crumby toaster", "a crumby kettle")]
    credits = runpy.run_path(str(TOOL))["blind_scores"](
        pd.DataFrame(twins * 3, columns=["positive", "negative"])
    )
    assert credits.mean().to_dict() == {"length": 0.5, "words": 0.5, "pairs": 1}


@pytest.fixture(scope="module")
def coco_rows(shared):
    listed = json.loads(
        (shared / "data/coco/annotations/coco_karpathy_test.json").read_text(encoding="utf-8")
    )
    return pd.DataFrame(make_negatives([each["caption"] for each in listed], LEXICON).rows())


def test_independent_classifiers_are_at_chance_on_coco(coco_rows):
    credits = 100 * runpy.run_path(str(TOOL))["blind_scores"](coco_rows)
    assert len(coco_rows) >= 5000
    assert credits.mean().between(45, 55).all()
    for category, own in credits.groupby(coco_rows["category"]):
        assert len(own) < 300 or own.mean().between(42, 58).all(), category


def test_those_classifiers_find_the_leak_of_random_replacement(coco_rows):
    colours, rng = ["red", "white", "black", "blue", "green", "pink", "purple", "yellow"], random.Random(0)
    table = coco_rows[coco_rows["positive"].str.contains(f" (?:{'|'.join(colours)}) ")].copy()
    table["negative"] = [
        re.sub("|".join(colours), rng.choice([each for each in colours if each not in text]), text, count=1)
        for text in table["positive"]
    ]
    assert runpy.run_path(str(TOOL))["blind_scores"](table)["words"].mean() > 0.6


@pytest.mark.real_weights
def test_a_language_model_is_near_chance_on_a_sample_of_coco(coco_rows):
    """The standard error of 50 twins is about 3.5 points. The docs give the figure for all the rows."""
    twins = random.Random(0).sample(range(len(coco_rows) // 2), 50)
    sample = coco_rows[(coco_rows.index // 2).isin(twins)]
    assert (
        0.38 < runpy.run_path(str(TOOL))["blind_scores"](sample, "distilbert/distilgpt2")["lm"].mean() < 0.62
    )
