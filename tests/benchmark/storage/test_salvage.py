"""Damage to a cache file loses only the entries that it touches, and the file is never deleted."""

import random
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlbench.storage.cache import Store, cache_files, key_of

from doubles import releases

PAGE = 16384
CACHE = Path("cache")
ENTRIES = {key_of(str(index)): random.Random(index).randbytes(150) for index in range(900)}


def write(entries):
    shutil.rmtree(CACHE, ignore_errors=True)
    Store(CACHE, "n", "replies of j").put(entries)
    (path,) = CACHE.rglob("*.sqlite")
    return path, path.read_bytes()


def overwrite(path, whole, start, junk):
    path.write_bytes(damaged := whole[:start] + junk + whole[start + len(junk) :])
    return damaged


def is_kept(content):
    return content in [file.read_bytes() for file in CACHE.rglob("*") if file.is_file()]


def opened():
    return Store(CACHE, "n", "replies of j")


@pytest.mark.parametrize("junk", [bytes(PAGE), random.Random(0).randbytes(PAGE)], ids=["zeros", "noise"])
def test_a_lost_page_costs_only_its_own_entries(junk):
    for start in range(0, len(write(ENTRIES)[1]), PAGE):
        path, whole = write(ENTRIES)
        damaged = overwrite(path, whole, start, junk)
        # A split page keeps stale copies of the rows that left it, so those count as its own too.
        elsewhere = {key: value for key, value in ENTRIES.items() if value not in whole[start : start + PAGE]}
        found = opened().get(ENTRIES)
        assert elsewhere.items() <= found.items() <= ENTRIES.items(), start
        assert is_kept(damaged)


@given(st.data())
def test_garbled_bytes_never_give_a_wrong_value_or_cost_another_page(data):
    path, whole = write(ENTRIES)
    page = data.draw(st.integers(0, len(whole) // PAGE - 1)) * PAGE
    start = page + data.draw(st.integers(0, 120) | st.integers(PAGE - 500, PAGE - 65))
    overwrite(path, whole, start, data.draw(st.binary(min_size=1, max_size=64)))
    store = opened()
    store.verify()
    elsewhere = {key: value for key, value in ENTRIES.items() if value not in whole[page : page + PAGE]}
    assert elsewhere.items() <= store.get(ENTRIES).items() <= ENTRIES.items()


@given(st.lists(st.integers(0, 4 * PAGE) | st.integers(PAGE - 70, PAGE - 50), min_size=1, max_size=6))
def test_entries_of_any_size_outlive_the_header(sizes):
    entries = {key_of(str(index)): random.Random(index).randbytes(size) for index, size in enumerate(sizes)}
    overwrite(*write(entries), 0, bytes(100))
    assert opened().get(entries) == entries


def test_a_file_that_was_cut_short_keeps_its_first_entries_and_takes_new_ones(caplog):
    path, whole = write(ENTRIES)
    path.write_bytes(whole[: len(whole) // 2 + 99])
    store = opened()
    assert len(store.get(ENTRIES)) > 200 and "damaged" in caplog.text
    store.put({b"a": b"1"})
    assert opened().get([b"a"]) == {b"a": b"1"}


def test_a_store_follows_the_file_that_another_has_rebuilt():
    path, whole = write(ENTRIES)
    early = opened()
    early.get([b"a"])
    overwrite(path, whole, 0, bytes(100))
    opened().put({b"a": b"1"})
    early.put({b"b": b"2"})
    assert len(opened().get([b"a", b"b", *ENTRIES])) == len(ENTRIES) + 2
    assert [file.kept_aside for file in cache_files(CACHE)].count(True) == 1


def test_the_cache_command_names_a_damaged_file_and_clears_it_only_when_asked(cli):
    damaged = overwrite(*write(ENTRIES), 0, bytes(100))
    Store(CACHE, "m", "dual").put({b"a": b"1"})
    out = cli("cache", f"cache_dir={CACHE}")[1]
    assert "replies of j" in out and "Do not clear" in out
    opened().verify()
    assert "kept aside" in cli("cache", f"cache_dir={CACHE}")[1]
    assert cli("cache", "clear", "dual", f"cache_dir={CACHE}")[0] == 0
    assert is_kept(damaged)
    assert cli("cache", "clear", "replies of j", f"cache_dir={CACHE}")[0] == 0
    assert cache_files(CACHE) == []


@pytest.mark.parametrize("release", ["f3c7480", "543e2b5"])
@pytest.mark.parametrize("page", [0, 2], ids=["header", "index"])
def test_no_judge_is_paid_again_after_a_page_is_lost(release, page):
    shutil.copytree(releases.RELEASES / release / "cache", CACHE)
    for path in CACHE.rglob("*.sqlite"):
        overwrite(path, path.read_bytes(), page * PAGE, bytes(PAGE))
    with releases.project() as bought:
        for step in releases.steps_of(release):
            if step["task"] == "diagram":
                releases.run(step)
        assert len(releases.results_in("output")) == 4
        assert bought() == 0
