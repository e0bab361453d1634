import os
import sqlite3
import subprocess
import sys
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from vlbench.storage import hashes as digests
from vlbench.storage.cache import Store, cache_files, key_of
from vlbench.storage.hashes import Digests

from doubles import runs, toys


@given(st.dictionaries(st.binary(min_size=1), st.binary()))
def test_what_is_put_comes_back(entries):
    store = Store(None, "")
    store.put(entries)
    assert store.get([*entries, b""]) == entries


def test_held_entries_are_seen_at_once_and_kept_by_a_flush(tmp_path):
    store = Store(tmp_path, "n")
    for key in (b"a", b"b"):
        store.put_soon({key: key})
    assert store.get([b"a", b"b"]) == {b"a": b"a", b"b": b"b"}
    store.flush()
    assert Store(tmp_path, "n").get([b"a", b"b"]) == {b"a": b"a", b"b": b"b"}


def test_keys_tell_where_one_part_ends():
    assert key_of("ab", "c") != key_of("a", "bc")


def test_a_damaged_entry_is_a_miss(tmp_path):
    Store(tmp_path, "n").put({b"a": b"1", b"b": b"2", b"c": b"3"})
    with sqlite3.connect(cache_files(tmp_path)[0].path) as db:
        db.execute("UPDATE entries SET value = x'39' WHERE key = x'61'")
        db.execute("UPDATE entries SET value = 'text' WHERE key = x'62'")
    assert Store(tmp_path, "n").get([b"a", b"b", b"c"]) == {b"c": b"3"}


def test_a_cache_that_cannot_be_written_is_passed_over_with_a_warning(caplog):
    Path("file").touch()
    store = Store(Path("file"), "n")
    store.put({b"a": b"1"})
    assert store.get([b"a"]) == {b"a": b"1"}
    assert "without the cache" in caplog.text


def test_several_writers_lose_nothing(tmp_path):
    code = (
        "import sys, pathlib; from vlbench.storage.cache import Store; store = Store(pathlib.Path(sys.argv[1]), 'n')\n"
        "for i in range(150): store.put({f'{sys.argv[2]} {i}'.encode(): b'x' * 3000, b'all': b'y'})"
    )
    writers = [
        subprocess.Popen([sys.executable, "-c", code, tmp_path, str(n)], stderr=subprocess.PIPE)
        for n in range(4)
    ]
    assert [writer.communicate()[1] for writer in writers] == [b""] * 4
    assert len(Store(tmp_path, "n").get(f"{n} {i}".encode() for n in range(4) for i in range(150))) == 600


def test_a_file_changed_with_its_size_and_time_kept_gets_a_new_digest(tmp_path, monkeypatch):
    path = tmp_path / "weights"
    path.write_bytes(b"one")
    status = path.stat()
    monkeypatch.setattr(digests, "_SETTLED_NS", 0)
    first = Digests(tmp_path).of([path])
    with monkeypatch.context() as patch:
        patch.setattr(digests, "_sha256", None)
        assert Digests(tmp_path).of([path]) == first
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(b"two")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert Digests(tmp_path).of([path]) != first


def test_the_cache_serves_other_tasks_and_can_be_shown_and_cleared(cli):
    toys.write_pairs()
    command = [*toys.write_configs(), *runs.PAIRS, "model=dual", "model.fingerprint=v1"]
    assert cli(*command)[0] == cli(*command, "task=itm")[0] == 0
    assert (len(toys.calls("image")), len(toys.calls("load"))) == (12, 1)
    assert ["dual", str(12 + 17 + 36)] in [line.split()[:2] for line in cli("cache")[1].splitlines()]
    assert cli("cache", "clear", "duel")[0] == 1
    assert cli("cache", "clear", "dual")[0] == cli(*command, "overwrite=true")[0] == 0
    assert len(toys.calls("image")) == 24
    assert cli(*command, "cache_dir=null", "overwrite=true")[0] == 0
    assert len(toys.calls("image")) == 36
