from pathlib import Path

import pytest

from vlbench.errors import UserError
from vlbench.tasks.negatives.generator import make_negatives
from vlbench.tasks.negatives.words import Kind, Lexicon


def rows(name, text, *photos):
    Path(name).write_text(text, encoding="utf-8")
    return [row[2:] for row in make_negatives(photos, Lexicon([name])).rows()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("words.yaml", "Object/product: [kettle, air fryer]"),
        ("words.yaml", "\ufeffObject/product:\r\n  - kettle/kettles\r\n  - air fryer/air fryers (oven)\r\n"),
        ("words.yaml", "Object/product:\n  - [lamp, fan]\n  - words: [kettle, air fryer]\n"),
        ("words.yaml", "Object/product: [kettle, air fryer]\nObject/product: [lamp, fan]"),
        ("words.json", '{"Object/product": ["kettle", "air fryer"]}'),
        ("product.txt", "kettle\n\n air fryer \n"),
    ],
)
def test_a_users_list_is_read_in_each_form(name, text):
    assert rows(name, text, ["A kettle for sale"], ["An air fryer for sale"]) == [
        ("An air fryer for sale", "Object/product"),
        ("A kettle for sale", "Object/product"),
    ]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Product/kitchen: [kettle, toaster]", Kind.NOUN),
        ("attribute / finish: [matte, glossy]", Kind.ADJECTIVE),
        ("Attribute/lock: {after: door, words: [locked, unlocked]}", Kind.PREDICATE),
        ("Relation/position: [in front of, beyond]", Kind.PREPOSITION),
        ("Relation/gaze: [looking at, pointing at]", Kind.VERB),
    ],
)
def test_a_lists_kind_follows_its_aspect_and_its_words(text, kind):
    Path("w.yaml").write_text(text)
    assert Lexicon(["w.yaml"]).lists[0].kind is kind


def test_words_stay_text_and_keep_their_capitals():
    assert rows("w.yaml", "Brand: [iPhone, Pixel]", ["my Pixel"], ["my iPhone"])[0] == ("my iPhone", "Brand")
    assert rows("w.yaml", "State: [on, off]", ["it is on"], ["it is off"])[0] == ("it is off", "State")


@pytest.mark.parametrize("other", ["two toasters", "a GRILL", "a toaster's lever"])
def test_a_users_word_is_ruled_out_by_its_forms_and_its_related_words(other):
    assert rows("w.yaml", "Object/x:\n- kettle\n- toaster (grill)", ["a kettle", other], ["a toaster"]) == []


def test_a_users_list_and_phrases_win_over_the_built_in_ones():
    photos = ["a red bus"], ["a blue bus"]
    assert [category for _, category in rows("w.yaml", "Livery: [red, blue]", *photos)] == ["Livery"] * 2
    assert rows("w.yaml", "phrases: [red bus]", *photos) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no categories"),
        ("- kettle\n- toaster", "names no categories"),
        ("A: [kettle", "not valid YAML"),
        ("A: kettle, toaster", "line 1: give a list of entries"),
        ("A:\n  - kettle, toaster", "needs two or more entries"),
        ("A:\n  - kettle\n  - pot, Kettle", "line 3: 'Kettle' is in this list twice"),
        ("A: [kettle (pot, urn), toaster]", "cannot read the entry 'kettle \\(pot'"),
        ("A: [kettle/, toaster]", "cannot read the entry"),
        ("A: {word: [kettle, toaster]}", "give a list under 'words'"),
        ("A: {words: [[kettle], toaster]}", "give words here"),
        ("=A: [kettle, toaster]", "start the category with a letter"),
    ],
)
def test_a_mistake_in_a_list_is_named(text, message):
    with pytest.raises(UserError, match=message):
        rows("words.yaml", text)
