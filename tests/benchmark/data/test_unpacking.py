import datetime
import shutil
from pathlib import Path

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from vlbench.data.unpacking import keep_image, unpack_images, unpack_parquet, unpack_tar
from vlbench.errors import UserError

from doubles.packed_files import png, tar_of

SHARD, INTO = Path("0.tar"), Path("into")
MEMBERS = {f"s{n}.{kind}": body for n in range(3) for kind, body in (("png", png(n)), ("cls", b"%d" % n))}


def content(samples):
    return [(s.key, [Path(path).read_bytes() for path in s.images], s.texts) for s in samples]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_shard_is_unpacked_once_and_a_lost_image_comes_back(mode):
    SHARD.write_bytes(tar_of(MEMBERS | {"._s0.png": b"macOS"}, mode))
    samples = unpack_tar(SHARD)
    assert content(samples) == [(f"s{n}", [png(n)], {"cls": str(n)}) for n in range(3)]
    kept, lost = Path(samples[0].images[0]), Path(samples[1].images[0])
    before = kept.stat()
    lost.unlink()
    assert unpack_tar(SHARD) == samples
    assert (kept.stat().st_ino, lost.read_bytes()) == (before.st_ino, png(1))


def test_a_shard_that_was_written_again_is_not_stale():
    SHARD.write_bytes(tar_of(MEMBERS))
    unpack_tar(SHARD)
    SHARD.write_bytes(tar_of(MEMBERS | {"s0.png": png(9), "s0.cls": b"7"}))
    assert content(unpack_tar(SHARD))[0] == ("s0", [png(9)], {"cls": "7"})


def test_only_the_wanted_images_are_written_even_after_a_move():
    Path("a").mkdir()
    Path("a/0.tar").write_bytes(tar_of(MEMBERS))
    unpack_tar(Path("a/0.tar"), Path("a/unpacked"), images=False)
    Path("a").rename("b")
    paths = [sample.images[0] for sample in unpack_tar(Path("b/0.tar"), Path("b/unpacked"), images=False)]
    assert unpack_images([paths[2], "elsewhere/x.png"]) == 1
    assert [Path(path).exists() for path in paths] == [False, False, True]


@given(st.lists(st.lists(st.sampled_from(["..", "a", "A", "é", "", "\\", "c:"]), max_size=3), max_size=4))
def test_no_name_decides_where_a_file_is_written(folders):
    members = {"/".join([*parts, "x.png"]): png(n) for n, parts in enumerate(folders)}
    SHARD.write_bytes(tar_of(members))
    images = [Path(path) for sample in unpack_tar(SHARD, INTO) for path in sample.images]
    assert [path.read_bytes() for path in images] == list(members.values())
    assert all(path.resolve().parents[1] == INTO.resolve() for path in images)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (tar_of({"a.png": "other.png"}), "is a link"),
        (tar_of([("a.png", png(0)), ("a.png", png(1))]), "twice"),
        (tar_of({"a.txt": b"caf\xe9"}), "not UTF-8"),
        (tar_of(MEMBERS)[:2048], "cut short"),
        (tar_of(MEMBERS)[:2100], "Cannot read the tar"),
        (tar_of(MEMBERS)[:2600], "Cannot read the tar"),
        (tar_of(MEMBERS, "w:gz")[:300], "Cannot read the tar"),
        (b"<html>", "Cannot read the tar"),
    ],
    ids=range(8),
)
def test_a_bad_shard_is_named_and_loses_no_row_in_silence(body, message):
    SHARD.write_bytes(body)
    with pytest.raises(UserError, match=message) as caught:
        unpack_tar(SHARD)
    assert "0.tar" in str(caught.value)


@pytest.mark.parametrize("extra", [7, datetime.date(2020, 1, 2)])
def test_parquet_cells_become_files(extra):
    rows = [
        {"image": {"bytes": png(n % 2), "path": "../a.png"}, "more": [png(5)], "text": "é", "extra": extra}
        for n in range(3)
    ]
    parquet.write_table(pyarrow.Table.from_pylist(rows), "a.parquet")
    for _ in range(2):
        found = unpack_parquet(Path("a.parquet"), INTO)
        assert unpack_parquet(Path("a.parquet"), INTO) == found
        assert [Path(row["image"]).read_bytes() for row in found] == [png(0), png(1), png(0)]
        assert {(row["more"][0], row["text"], row["extra"]) for row in found} == {
            (keep_image(png(5), INTO), "é", extra)
        }
        assert len(list(INTO.rglob("*.png"))) == 3
        shutil.rmtree(INTO / "images")


def test_a_bad_parquet_file_is_named():
    Path("a.parquet").write_text("image,label")
    with pytest.raises(UserError, match=r"a\.parquet cannot be read as Parquet"):
        unpack_parquet(Path("a.parquet"))
