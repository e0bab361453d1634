import hashlib
import io
import json
import random
import shlex
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from vlbench.config.building import build_dataset, compose
from vlbench.data.fetch import fetcher
from vlbench.errors import UserError
from vlbench.interfaces.dataset import Dataset, ImageRef, Item, Source

from doubles.file_server import serving

COLOUR = "data/Attribute/vg/color.json"
SWIG = "data/Relation/swig_action.json"
NAMES = [f"VG_100K/{number}.jpg" for number in range(12)]


def photo(name):
    file = io.BytesIO()
    Image.frombytes("L", (64, 64), random.Random(name).randbytes(4096)).save(file, "JPEG")
    return file.getvalue()


def rows(names):
    return json.dumps([[name, {"POS": ["red car"], "NEG": ["blue car"]}] for name in names]).encode()


def archive(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return file.getvalue()


def files_in(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".fetch.lock"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        server.files = {COLOUR: rows(NAMES * 2)} | {
            f"vg/{n}": photo(n) for n in [*NAMES, "VG_100K/unused.jpg"]
        }
        yield server


@pytest.fixture
def fetch(cli, server):
    def run(*arguments, photos="vg"):
        sources = [f"dataset.annotations_url={server.url}", "dataset.git_blob_sha1=null"]
        if photos:
            sources.append(f"dataset.photos_url={server.url}/{photos}")
        code, out, err = cli("fetch", "data_root=root", *sources, *arguments)
        return code, out + err

    return run


def test_it_gets_the_annotations_and_only_their_photos_once(fetch, server):
    blob = hashlib.sha1(b"blob %d\0%b" % (len(server.files[COLOUR]), server.files[COLOUR])).hexdigest()
    code, text = fetch("Attribute_color_vg", f"dataset.git_blob_sha1={blob}")
    assert code == 0
    assert "non-commercial" in text
    assert "ready, with 12 photos (12 downloaded)" in text
    expected = {f"vg/{name}": photo(name) for name in NAMES} | {f"vl_checklist/{COLOUR}": rows(NAMES * 2)}
    assert files_in("root") == expected
    assert fetch("Attribute_color_vg")[0] == 0
    assert len(server.requests) == 13


def test_max_items_takes_the_first_rows(fetch):
    assert fetch("Attribute_color_vg", "max_items=3")[0] == 0
    assert set(files_in("root/vg")) == set(NAMES[:3])


@pytest.mark.parametrize(
    "pattern", ["Attribute_color_*", "dataset=glob(*color*,exclude=*hake)", "Attribute_color_vg,*color_vaw"]
)
def test_a_glob_shares_photos_and_terms(fetch, server, pattern):
    server.files["data/Attribute/vaw/color.json"] = rows(NAMES[:4])
    code, text = fetch(pattern)
    assert (code, text.count("ready"), text.count("Terms: VL-CheckList")) == (0, 2, 1)
    assert len(server.requests) == 14


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Attribute_colour_vg"], "Did you mean Attribute_color_vg"),
        (["Nothing_*"], "matches no dataset"),
        (["glob(a"], "Cannot read glob(a"),
        ([], "Name a dataset"),
        (["Attribute_color_vg", "max_items=-1"], "max_items must be"),
    ],
)
def test_a_mistake_is_named_before_any_request(fetch, server, arguments, message):
    code, text = fetch(*arguments)
    assert (code, server.requests) == (1, [])
    assert message in text


def test_an_interrupted_fetch_completes_without_downloading_anything_twice(fetch, server):
    cut = f"vg/{NAMES[5]}"
    server.faults[cut] = [("cut", 1000), 503, 503, 503]
    code, text = fetch("Attribute_color_vg")
    assert code == 1
    assert "lacks 1 of 12 photos" in text
    assert not Path("root", cut).exists()

    assert fetch("Attribute_color_vg")[0] == 0
    assert files_in("root/vg") == {name: photo(name) for name in NAMES}
    assert server.sent == {path: len(server.files[path]) for path in server.sent}


def test_ctrl_c_keeps_what_has_arrived(fetch, server, monkeypatch):
    transfer = fetcher.transfer

    def interrupted(web, url, *arguments):
        if url.endswith(NAMES[6]):
            raise KeyboardInterrupt
        transfer(web, url, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(fetcher, "transfer", interrupted)
        assert fetch("Attribute_color_vg")[0] == 130
    assert fetch("Attribute_color_vg")[0] == 0
    assert sorted(server.asked()) == sorted([COLOUR, *(f"vg/{name}" for name in NAMES)])


def test_absent_and_false_photos_do_not_stop_the_others(fetch, server):
    del server.files[f"vg/{NAMES[0]}"]
    server.files[f"vg/{NAMES[1]}"] = b"<html>Please log in</html>"
    server.files[f"vg/{NAMES[2]}"] = photo(NAMES[2])[:1500]
    code, text = fetch("Attribute_color_vg")
    assert (code, text.count("404"), text.count("not a whole image")) == (1, 1, 2)
    assert set(files_in("root/vg")) == set(NAMES[3:])


def test_a_server_that_is_down_is_left_alone(fetch, server):
    names = [f"{number}.jpg" for number in range(300)]
    server.files[COLOUR] = rows(names)
    server.faults.update({f"vg/{name}": [503] * 4 for name in names})
    assert fetch("Attribute_color_vg")[0] == 1
    assert len(server.requests) < 100


def test_annotations_with_another_hash_are_not_kept(fetch):
    code, text = fetch("Attribute_color_vg", f"dataset.git_blob_sha1={'a' * 40}")
    assert (code, files_in("root")) == (1, {})
    assert "git blob hash" in text


def test_annotations_that_the_user_changed_are_kept_and_pointed_out(fetch, server):
    fetch("Attribute_color_vg")
    _, text = fetch("Attribute_color_vg", f"dataset.git_blob_sha1={'a' * 40}")
    assert "is not the pinned file" in text
    assert server.asked().count(COLOUR) == 1


@pytest.mark.parametrize("name", ["../../out.jpg", "a/../../../out.jpg", "..\\..\\out.jpg", "{cwd}/out.jpg"])
def test_an_annotation_cannot_write_outside_data_root(fetch, server, name):
    server.files[COLOUR] = rows([name.format(cwd=Path.cwd())])
    code, text = fetch("Attribute_color_vg")
    assert code == 1
    assert "row 0" in text
    assert set(files_in(".")) == {f"root/vl_checklist/{COLOUR}"}


@pytest.mark.parametrize("override", ["dataset.image_folder=../vg", f"dataset.annotations=../../{COLOUR}"])
def test_a_config_cannot_write_outside_data_root(fetch, override):
    code, text = fetch("Attribute_color_vg", override)
    assert code == 1
    assert "outside data_root" in text
    assert all(path.startswith("root/") for path in files_in("."))


def test_a_linked_photo_folder_and_odd_names_work(fetch, server):
    name = "VG_100K/größe #1?.JPG"
    server.files |= {COLOUR: rows([name]), f"vg/{name}": photo(name)}
    Path("disk").mkdir()
    Path("root").mkdir()
    Path("root/vg").symlink_to(Path("disk").absolute())
    assert fetch("Attribute_color_vg")[0] == 0
    assert files_in("disk") == {name: photo(name)}


def test_a_data_root_that_cannot_be_written_is_named(fetch):
    Path("root").touch()
    code, text = fetch("Attribute_color_vg")
    assert code == 1
    assert "Cannot write" in text


@pytest.mark.parametrize("ranges", [True, False])
def test_only_the_named_photos_leave_an_archive(fetch, server, ranges):
    members = {f"images_512/{n}.jpg": photo(n) for n in range(60)} | {"../../out.jpg": photo(0)}
    server.files |= {SWIG: rows(["3.jpg", "59.jpg", "7.jpg"]), "swig.zip": archive(members)}
    server.ranges = ranges
    assert fetch("Relation_action_swig", "max_items=2", photos="swig.zip")[0] == 0
    assert files_in("root/swig") == {"3.jpg": photo(3), "59.jpg": photo(59)}
    asked = len(server.requests)
    assert fetch("Relation_action_swig", photos="swig.zip")[0] == 0
    assert not [path for path in files_in(".") if "out" in path]
    if ranges:
        assert server.sent["swig.zip"] < len(server.files["swig.zip"]) / 5
    else:
        assert len(server.requests) == asked


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (archive({"other.jpg": photo(0)}), "no files named 1.jpg"),
        (archive({"a/1.jpg": photo(0), "b/1.jpg": photo(1)}), "2 files named 1.jpg"),
        (archive({"1.jpg": b"text"}), "not a whole image"),
        (
            archive({"1.jpg": photo(0)}).replace(archive({"1.jpg": photo(0)})[900:908], b"damaged!"),
            "Cannot read",
        ),
        (b"<html>" * 10, "Cannot read the zip archive"),
    ],
    ids=range(5),
)
def test_a_bad_archive_is_named(fetch, server, content, message):
    server.files |= {SWIG: rows(["1.jpg"]), "swig.zip": content}
    code, text = fetch("Relation_action_swig", photos="swig.zip")
    assert (code, files_in("root/swig")) == (1, {})
    assert message in text


def test_photos_got_by_hand_have_steps_and_are_checked(fetch, server):
    server.files["data/Relation/hake_action.json"] = rows(["pic/1.jpg"])
    code, text = fetch("Relation_action_hake", photos=None)
    assert code == 1
    assert "lacks 1 of 1 photos" in text
    assert "github.com/DirtyHarryLYL/HAKE/tree" in text
    Path("root/hake/pic").mkdir(parents=True)
    Path("root/hake/pic/1.jpg").write_bytes(photo(1))
    assert fetch("Relation_action_hake", photos=None)[0] == 0


def test_all_the_steps_are_given_at_once(cli, server):
    code, out, _ = cli("fetch", "ARO_Relation")
    assert (code, files_in(".")) == (1, {})
    assert "visual_genome_relation.json" in out
    assert "vgr_vga_images.zip" in out


def test_a_mirror_stands_in_for_every_source(cli, server, shared):
    server.files = {"sugarcrepe/swap_obj.json": (shared / "data/sugarcrepe/swap_obj.json").read_bytes()}
    server.files["coco/val2017/000000222235.jpg"] = photo(0)
    assert cli("fetch", "SugarCrepe_swap_obj", "--mirror", server.url, "max_items=1")[0] == 0
    assert files_in("data") == server.files


@pytest.mark.parametrize("root", ["root", "my data", "größe, (1)", "it's"])
def test_the_command_that_a_run_names_works(cli, server, root):
    config = compose(["dataset=Attribute_color_vg"], values={"data_root": root})
    with pytest.raises(UserError) as caught:
        build_dataset(config).items()
    command = shlex.split(str(caught.value).split("`")[1])[1:]
    server.files[f"vl_checklist/{COLOUR}"] = server.files[COLOUR]
    assert cli(*command, "--mirror", server.url, "dataset.git_blob_sha1=null")[0] == 0
    assert len(build_dataset(config).items()) == 24


class TestGated:
    FOLDER = "datasets/facebook/winoground/resolve/main/data"

    @pytest.fixture
    def hub(self, server, monkeypatch):
        """Stands in for the hub. As the real one does, it sends large files from another server."""
        row = {"id": 0, "image_0": "a", "image_1": "b", "caption_0": "x y", "caption_1": "y x"}
        server.files["images.zip"] = archive({"images/a.png": photo(0), "images/b.png": photo(1)})
        with serving(monkeypatch) as hub:
            hub.token = "right"
            hub.files[f"{self.FOLDER}/examples.jsonl"] = server.files["examples.jsonl"] = json.dumps(
                row
            ).encode()
            hub.redirects[f"{self.FOLDER}/images.zip"] = f"{server.url}/images.zip"
            monkeypatch.setenv("HF_ENDPOINT", hub.url)
            yield hub

    def sign_in(self, monkeypatch, token):
        monkeypatch.setattr("huggingface_hub.get_token", lambda: token)

    def test_the_token_does_not_follow_a_redirect(self, cli, hub, server, monkeypatch):
        self.sign_in(monkeypatch, "right")
        assert cli("fetch", "Winoground")[0] == 0
        assert set(files_in("data/winoground")) == {"examples.jsonl", "images/a.png", "images/b.png"}
        assert {headers["Authorization"] for _, headers in server.requests} == {None}

    def test_the_token_does_not_go_to_a_mirror(self, fetch, hub, server, monkeypatch):
        self.sign_in(monkeypatch, "right")
        assert fetch("Winoground", photos="images.zip")[0] == 0
        assert {headers["Authorization"] for _, headers in server.requests} == {None}

    @pytest.mark.parametrize(("token", "requests"), [(None, 0), ("not-accepted", 1)])
    def test_without_access_it_gives_the_steps(self, cli, hub, monkeypatch, token, requests):
        self.sign_in(monkeypatch, token)
        code, out, err = cli("fetch", "Winoground")
        assert (code, len(hub.requests), out.count("Accept the terms")) == (1, requests, 1)
        assert "not-accepted" not in out + err


class Photos(Dataset):
    """A user's dataset that checks none of its paths."""

    kind = "photos"

    def __init__(self, url):
        self.name, self.url = "photos", url

    def items(self):
        paths = ["root/own/VG_100K/0.jpg", "root/own/../../VG_100K/1.jpg", "root/own/VG_100K/2.jpg"]
        return [Item(path, (ImageRef(path),)) for path in paths]

    def priority(self, items):
        return [2, 1, 0]

    def sources(self):
        return [Source(path=Path("root/own"), photos=True, url=self.url)]


def test_any_dataset_is_fetched_in_its_own_order_and_kept_inside_data_root(server):
    with fetcher.Fetcher(Path("root")) as fetching:
        outcome = fetching.fetch(Photos(f"{server.url}/vg"), max_items=2)
    assert (outcome.downloaded, outcome.absent) == (1, 1)
    assert set(files_in(".")) == {"root/own/VG_100K/2.jpg"}


@pytest.mark.parametrize("word", ["colours", "suite=colours", "mine/suite/colours.yaml"])
def test_a_suite_is_fetched_by_its_name_or_its_file(fetch, server, word):
    Path("mine/suite").mkdir(parents=True)
    Path("mine/suite/colours.yaml").write_text(
        "task: itc\ndatasets: [Attribute_color_vg, Attribute_color_vaw]\n"
    )
    server.files["data/Attribute/vaw/color.json"] = rows(NAMES[:4])
    code, text = fetch(word, "--config-dir", "mine")
    assert (code, text.count("ready, with")) == (0, 2)


def test_ctrl_c_does_not_wait_for_a_stalled_photo(server):
    server.faults[f"vg/{NAMES[3]}"] = ["stall"]
    # A shell's background job inherits an ignored SIGINT. A fetch that waited would never end.
    program = "import signal, httpx; signal.signal(2, signal.default_int_handler); "
    program += "T = httpx.Timeout; httpx.Timeout = lambda *a, **k: T(None); "
    program += "from vlbench.cli.main import main; raise SystemExit(main())"
    options = [f"dataset.annotations_url={server.url}", f"dataset.photos_url={server.url}/vg"]
    command = [
        sys.executable,
        "-c",
        program,
        "fetch",
        "Attribute_color_vg",
        "dataset.git_blob_sha1=null",
        *options,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        try:
            assert server.stalled.wait(120)
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130 and b"Traceback" not in err
