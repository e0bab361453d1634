"""Each kind of source, against a loopback server."""

import hashlib
import io
from pathlib import Path

import pytest
import requests

from vlbench.data.fetch.fetcher import Fetcher
from vlbench.data.fetch.hub import fetched_commit
from vlbench.data.fetch.presence import absent_sources
from vlbench.data.unpacking import unpack_tar
from vlbench.interfaces.dataset import Dataset, ImageRef, Item, Source

from doubles.file_server import serving
from doubles.packed_files import png, tar_of, zip_of

SET, PHOTOS = Path("root/set"), Path("root/photos")
REPOSITORY = {
    "classnames.txt": b"cat\ndog\n",
    "train/0.tar": b"never wanted",
    **{f"test/{c}.tar": tar_of({f"s{c}{n}.png": png(f"{c}{n}") for n in range(3)}) for c in range(2)},
}


class Listed(Dataset):
    def __init__(self, *sources, photos=()):
        self._sources, self._photos = sources, photos

    def sources(self):
        return self._sources

    def items(self):
        return [Item(name, (ImageRef(str(PHOTOS / name)),)) for name in self._photos]


class Shards(Listed):
    """Sorted by class, as the hub's are."""

    def __init__(self, **options):
        super().__init__(Source(path=SET, hub="org/set", files=("classnames.txt", "test/*"), **options))

    def items(self):
        samples = [
            s for c in range(2) for s in unpack_tar(SET / f"test/{c}.tar", SET / "unpacked", images=False)
        ]
        return [Item(sample.key, (ImageRef(sample.images[0]),)) for sample in samples]

    def priority(self, items):
        return [0, 3, 1, 4, 2, 5]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture
def drive(server, monkeypatch):
    """Files by id. gdown itself runs, and its HTTP client is answered from here."""
    files = {}

    def send(adapter, request, **options):
        server.requests.append((request.url, {}))
        body = files.get(request.url.rpartition("id=")[2])
        response = requests.Response()
        response.url, response.request, response.status_code = request.url, request, 200
        response.raw = io.BytesIO(
            body or b'<p class="uc-error-subcaption">Too many users have viewed this</p>'
        )
        response.headers.update(
            {"Content-Disposition": 'attachment; filename="x"'} if body else {"Content-Type": "text/html"}
        )
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    return files


def fetch(*datasets, max_items=None):
    with Fetcher(Path("root")) as fetcher:
        return [fetcher.fetch(dataset, max_items) for dataset in datasets][-1]


def photos():
    return {path.name: path.read_bytes() for path in PHOTOS.glob("*")}


def test_a_hub_dataset_comes_at_one_commit_with_only_the_chosen_photos(server):
    commit = server.publish("org/set", REPOSITORY)
    outcome = fetch(Shards(), max_items=2)
    assert (outcome.ready, outcome.downloaded, fetched_commit(SET)) == (True, 2, commit)
    assert {path.read_bytes() for path in SET.rglob("*.png")} == {png("00"), png("10")}
    assert not (SET / "train").exists()
    server.requests.clear()
    assert (fetch(Shards()).downloaded, server.requests) == (4, [])
    assert "it is of the commit" in fetch(Shards(revision="f" * 40)).notes[0]


def test_a_hub_dataset_that_is_half_there_is_absent_and_never_mixes_commits(server):
    commit = server.publish("org/set", REPOSITORY | {"test/0.old": b"old"})
    server.faults[f"datasets/org/set/resolve/{commit}/test/1.tar"] = [404]
    assert "Cannot download the hub dataset org/set" in fetch(Shards()).problems[0]
    assert absent_sources(Shards())
    server.publish("org/set", REPOSITORY | {"classnames.txt": b"new"}, "a" * 40)
    assert fetch(Shards()).ready
    assert ((SET / "classnames.txt").read_bytes(), fetched_commit(SET)) == (b"new", "a" * 40)


def test_a_pinned_commit_is_taken_into_a_folder_that_was_made_for_it(server):
    commit = server.publish("org/set", REPOSITORY)
    server.publish("org/set", {"README.md": b"moved"}, "a" * 40)
    SET.mkdir(parents=True)
    assert "has no file like" in fetch(Shards()).problems[0]
    assert fetch(Shards(revision=commit)).ready


def test_a_gated_hub_dataset_gives_the_steps(server, monkeypatch):
    monkeypatch.setattr("huggingface_hub.get_token", lambda: None)
    assert "hf auth login" in fetch(Shards(gated=True)).steps[0]
    assert not server.requests


@pytest.mark.parametrize("name", ["all.zip", "all.tar.gz"])
def test_drive_gives_annotations_and_an_archive_of_photos(drive, name):
    members = {f"top/photos/{n}.png": png(n) for n in range(4)} | {"../9.png": png(9)}
    drive |= {"rows": b"[]", "all": zip_of(members) if name.endswith("zip") else tar_of(members, "w:gz")}
    sources = (
        Source(path=SET / "rows.json", drive_id="rows"),
        Source(path=PHOTOS, photos=True, drive_id="all", archive=name),
    )
    assert fetch(Listed(*sources, photos=["3.png", "1.png"])).ready
    assert (photos(), (SET / "rows.json").read_bytes()) == ({"1.png": png(1), "3.png": png(3)}, b"[]")
    drive.clear()
    assert fetch(Listed(*sources, photos=["0.png"])).ready


def test_when_drive_refuses_the_steps_are_given_and_following_them_works(drive, server):
    source = Source(path=PHOTOS, photos=True, drive_id="ID", archive="all.tar.gz")
    dataset = Listed(source, photos=["1.png"])
    outcome = fetch(dataset, dataset)
    [steps] = outcome.steps
    assert "Too many users" in outcome.problems[0] and len(server.requests) == 1
    assert "drive.google.com/uc?id=ID" in steps and str(Path("root/all.tar.gz").absolute()) in steps
    Path("root/all.tar.gz").write_bytes(tar_of({"1.png": png(1)}, "w:gz"))
    assert fetch(dataset).ready


def test_a_folder_on_the_web_stands_in_for_drives_archive(drive, server):
    server.files["mine/1.png"] = png(1)
    source = Source(path=PHOTOS, photos=True, url=f"{server.url}/mine", drive_id="ID", archive="all.zip")
    assert fetch(Listed(source, photos=["1.png"])).ready


def test_a_web_page_is_not_kept_as_annotations(drive):
    drive["rows"] = b"<!DOCTYPE html><p>Quota exceeded"
    outcome = fetch(Listed(Source(path=SET / "rows.json", drive_id="rows")))
    assert "it is a web page" in outcome.problems[0] and outcome.steps and not list(SET.iterdir())


def test_annotations_come_out_of_a_pinned_archive(server):
    body = server.files["all.zip"] = zip_of({"top/atom/4.csv": b"atom", "top/swap/4.csv": b"swap"})

    def source(kind, sha256):
        return Source(
            path=SET / f"{kind}.csv", url=f"{server.url}/all.zip", member=f"{kind}/4.csv", sha256=sha256
        )

    assert "SHA-256" in fetch(Listed(source("atom", "0" * 64))).problems[0]
    server.requests.clear()
    dataset = Listed(*(source(kind, hashlib.sha256(body).hexdigest()) for kind in ("atom", "swap")))
    assert fetch(dataset).ready and not fetch(dataset).notes
    assert ((SET / "swap.csv").read_bytes(), server.asked()) == (b"swap", ["all.zip"])


def test_a_photo_is_sought_at_each_address(server):
    server.files = {"a/1.png": png(1), "b/2.png": png(2)}
    source = Source(path=PHOTOS, photos=True, url=f"{server.url}/a", other_urls=(f"{server.url}/b",))
    assert fetch(Listed(source, photos=["1.png", "2.png", "3.png"])).absent == 1
    assert photos() == {"1.png": png(1), "2.png": png(2)}


def test_each_photo_of_a_remote_zip_takes_one_request(server):
    names = [f"{n}.png" for n in range(100)]
    server.files["all.zip"] = zip_of({name: png(name) for name in names})
    assert fetch(Listed(Source(path=PHOTOS, photos=True, url=f"{server.url}/all.zip"), photos=names)).ready
    assert photos() == {name: png(name) for name in names}
    assert len(server.requests) <= len(names) + 3
