import json
import random
import re
import runpy
from collections import Counter
from itertools import pairwise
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
