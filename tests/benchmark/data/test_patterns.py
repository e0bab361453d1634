import unicodedata
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlbench.data.patterns import PathPattern
from vlbench.errors import UserError

RUN = "logs/{method}_seed{seed}/epoch_{step}.pt"


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        (RUN, "logs/neg_clip_seed0/epoch_03.pt", {"method": "neg_clip", "seed": "0", "step": "03"}),
        (RUN, "logs/ft_seed0/epoch_latest.pt", None),
        (RUN, "logs/old/ft_seed0/epoch_1.pt", None),
        (RUN, "logs/ft_seed0/epoch_1.pt.tmp", None),
        (RUN, "logs/_seed0/epoch_1.pt", None),
        ("*{step}.pt", "model_1200.pt", {"step": "1200"}),
        ("{run}{epoch}", "ft12", {"run": "ft", "epoch": "12"}),
        ("epoch_0{epoch}", "epoch_07", {"epoch": "7"}),
        ("{id}/{id}_orig.*", "p1/p1_orig.jpg", {"id": "p1"}),
        ("{id}/{id}_orig.*", "p1/p2_orig.jpg", None),
        ("*_{id}_mask.png", "hot_dog_17_mask.png", {"id": "17"}),
        ("Tp/**/{id}.png", "Tp/a.png", {"id": "a"}),
        ("Tp/**/{id}.png", "Tp/x/y/a.png", {"id": "a"}),
        ("Tp/**", "Tp/x/a.png", {}),
        ("a**b", "a/b", None),
        ("a[!x]b", "a/b", None),
        ("[{]{id}[}] (1)+.png", "{a} (1)+.png", {"id": "a"}),
        (".\\é\\{id}.png", unicodedata.normalize("NFD", "é/ü.png"), {"id": "ü"}),
    ],
)
def test_a_pattern_names_the_parts_of_a_path(pattern, path, expected):
    assert PathPattern(pattern).match(path) == expected


@given(st.text("ab1 .+(é", min_size=1), st.integers(0), st.integers(0))
def test_the_values_that_made_a_path_are_read_back(method, seed, step):
    values = {"method": method, "seed": str(seed), "step": str(step)}
    assert PathPattern(RUN).match(RUN.format(**values)) == values
    assert PathPattern(RUN).names == tuple(values)


@given(st.lists(st.sampled_from(["a", "b", ".", "*", "?", "[ab]", "[!a]", "["]), max_size=4), st.data())
def test_without_names_it_agrees_with_fnmatch(tokens, data):
    pattern = "".join(tokens)
    for name in data.draw(st.lists(st.text("ab.[", min_size=1, max_size=4), min_size=10)):
        assert (PathPattern(pattern).match(name) is not None) == fnmatchcase(name, pattern)


@pytest.mark.parametrize("pattern", ["{}.png", "{id.png", "id}.png", "{a,b}.png", "{0}.png", "{id:03d}.png"])
def test_a_brace_without_a_name_is_refused(pattern):
    with pytest.raises(UserError, match="encloses no name"):
        PathPattern(pattern)


def test_a_special_case_is_narrower():
    wide, narrow, other = map(PathPattern, ["{dir}/{id}.*", "{dir}/{id}_mask.png", "a/*"])
    assert narrow.is_narrower_than(wide) and not wide.is_narrower_than(narrow)
    assert not other.is_narrower_than(narrow) and not narrow.is_narrower_than(other)
    assert not PathPattern("{id}.png").is_narrower_than(PathPattern("*.png"))
