"""Getting what a dataset lacks from its sources, into `data_root` and nowhere else."""

import os
import zipfile
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from filelock import FileLock, Timeout

from vlbench.data.archives import Archive, RemoteFile
from vlbench.data.download import transfer
from vlbench.data.hashes import hash_mismatch
from vlbench.data.images import open_raw
from vlbench.data.limits import MAX_FILE_BYTES
from vlbench.data.presence import Folders, absent_sources
from vlbench.data.web import DownloadError, Web, origin_of
from vlbench.errors import ImageError, UserError, failure_of
from vlbench.interfaces.dataset import Dataset, Source
from vlbench.terminal import err, progress

CONNECTIONS = 8
"""No more than a browser or two would open: several of the servers belong to universities."""
MAX_PHOTO_BYTES = 2**28
_HUB = "https://huggingface.co"


@dataclass
class Outcome:
    photos: int | None = None
    """How many the chosen rows name. None if the rows could not be read."""
    downloaded: int = 0
    absent: int = 0
    problems: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    """What the user must do by hand."""
    notes: list[str] = field(default_factory=list)

    @property
    def ready(self) -> bool:
        return self.photos is not None and not self.absent

    def fail(self, source: Source, error: UserError) -> None:
        self.problems.append(str(error))
        refused = isinstance(error, DownloadError) and error.status in (401, 403)
        if source.gated and refused and source.steps not in self.steps:
            self.steps.append(source.steps)


class Fetcher:
    """One for all the datasets of a command, which share photos, archives and connections.

    `mirror` is the address of a copy of a `data_root`. It stands in for every source.
    """

    def __init__(self, data_root: Path, mirror: str | None = None) -> None:
        self._root = _plain(data_root)
        self._mirror = mirror
        self._hub = (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")
        self._resources = ExitStack()
        self._web = self._resources.enter_context(Web())
        self._lock = FileLock(self._root / ".fetch.lock")
        self._archives: dict[str, Archive] = {}
        self._failed: dict[Path, UserError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def fetch(self, dataset: Dataset[Any], max_items: int | None = None) -> Outcome:
        outcome = Outcome()
        try:
            self._get_annotations(dataset, outcome)
            if not absent_sources(dataset):
                self._get_photos(dataset, max_items, outcome)
        except OSError as error:
            raise UserError(
                f"Cannot write {error.filename or self._root}: {error.strerror or error}. "
                "Free some space, check the permissions, or give another data_root=."
            ) from error
        return outcome

    def _get_annotations(self, dataset: Dataset[Any], outcome: Outcome) -> None:
        sources = [self._located(source) for source in dataset.sources()]
        for source in sources:
            if source.photos:
                continue
            check = partial(hash_mismatch, sha256=source.sha256, git_blob_sha1=source.git_blob_sha1)
            if source.path.exists():
                if source.path.is_file() and (mismatch := check(source.path)):
                    outcome.notes.append(
                        f"{source.path} is not the pinned file: {mismatch}. Delete it to fetch that one."
                    )
            elif url := self._open_url(source):
                try:
                    self._prepare_to_write(source.path)
                    if not source.path.exists():
                        transfer(self._web, url, source.path, check, MAX_FILE_BYTES)
                except UserError as error:
                    outcome.fail(source, error)
            else:
                # Say all there is to do at once, though the photos cannot be counted yet.
                by_hand = [other for other in sources if not other.url and not other.path.exists()]
                outcome.steps += map(_steps, [source, *by_hand])

    def _get_photos(self, dataset: Dataset[Any], max_items: int | None, outcome: Outcome) -> None:
        try:
            with failure_of(dataset.name):
                named = _named_photos(dataset, max_items)
        except UserError as error:
            outcome.problems.append(str(error))
            return
        absent = [_plain(Path(path)) for path in Folders().absent(named)]
        outcome.photos = len(named)
        for source in map(self._located, dataset.sources()):
            folder = _plain(source.path)
            wanted = [path for path in absent if folder in path.parents] if source.photos else []
            if not wanted:
                continue
            if not (url := self._open_url(source)):
                outcome.steps.append(_steps(source))
                continue
            try:
                for failure in self._download_all(url, folder, list(dict.fromkeys(wanted)), dataset.name):
                    if failure:
                        outcome.fail(source, failure)
                    else:
                        outcome.downloaded += 1
            except UserError as error:
                outcome.fail(source, error)
        still_absent = Folders().absent(named)
        outcome.absent = len(still_absent)
        if still_absent and not outcome.problems and not outcome.steps:
            outcome.problems.append(
                f"The image {still_absent[0]} does not exist, and has no source to fetch."
            )
            outcome.steps += (source.steps for source in dataset.sources() if source.steps and not source.url)

    def _download_all(
        self, url: str, folder: Path, targets: Sequence[Path], name: str
    ) -> Iterator[UserError | None]:
        self._prepare_to_write(folder)
        archive = self._archive(url, folder) if url.partition("?")[0].lower().endswith(".zip") else None

        def get(target: Path) -> UserError | None:
            relative = target.relative_to(folder).as_posix()
            if target in self._failed or target.is_file():
                return self._failed.get(target)
            try:
                if archive:
                    _extract(archive, relative, target)
                else:
                    transfer(self._web, _below(url, relative), target, _not_an_image, MAX_PHOTO_BYTES)
            except UserError as error:
                self._failed[target] = error.with_traceback(None)
            return self._failed.get(target)

        with ThreadPoolExecutor(CONNECTIONS) as pool, progress(name, len(targets)) as advance:
            try:
                for error in pool.map(get, targets):
                    advance(1)
                    yield error
            except BaseException:
                self._web.stop()
                pool.shutdown(cancel_futures=True)
                raise

    def _archive(self, url: str, folder: Path) -> Archive:
        """Read in parts where the server allows it, since a run needs little of many gigabytes."""
        if url not in self._archives:
            copy = folder.with_name(url.partition("?")[0].rpartition("/")[2])
            remote = None if copy.is_file() else RemoteFile.at(self._web, url)
            if remote is None and not copy.is_file():
                self._prepare_to_write(copy)
                err().print(f"The server sends only the whole archive. It is kept as {copy}.")
                transfer(self._web, url, copy, _not_an_archive)
            self._archives[url] = self._resources.enter_context(closing(Archive(remote or copy, url)))
        return self._archives[url]

    def _located(self, source: Source) -> Source:
        path = _plain(source.path)
        # A folder that is not one of photos cannot be listed over HTTP.
        if self._mirror and self._root in path.parents and (source.photos or path.suffix):
            url = _below(self._mirror, path.relative_to(self._root).as_posix())
            return replace(source, url=url, gated=False)
        if source.url and source.url.startswith(f"{_HUB}/"):
            return replace(source, url=self._hub + source.url.removeprefix(_HUB))
        return source

    def _open_url(self, source: Source) -> str | None:
        """Its address, unless the user has to act first."""
        if source.url and source.gated and origin_of(source.url) == origin_of(self._hub):
            from huggingface_hub import get_token

            if not (token := get_token()):
                return None
            self._web.trust(self._hub, token)
        return source.url

    def _prepare_to_write(self, path: Path) -> None:
        """The lock is taken late, so that data in a read-only folder can be checked."""
        if not _plain(path).is_relative_to(self._root):
            raise UserError(f"{path} lies outside data_root ({self._root}), so it is not written.")
        if not self._lock.is_locked:
            self._root.mkdir(parents=True, exist_ok=True)
            try:
                self._resources.enter_context(self._lock.acquire(timeout=0))
            except Timeout:
                err().print(f"Waiting for another fetch into {self._root}.")
                self._resources.enter_context(self._lock.acquire())


def _named_photos(dataset: Dataset[Any], max_items: int | None) -> Collection[str]:
    if max_items is None:
        return dataset.image_paths()
    items = dataset.items()
    chosen = (items[index] for index in islice(dataset.priority(items), max_items))
    return dict.fromkeys(image.path for item in chosen for image in item.images)


def _plain(path: Path) -> Path:
    """Absolute and free of `..`. Links stay, since users link a folder of photos into `data_root`."""
    return Path(os.path.normpath(path.expanduser().absolute()))


def _below(url: str, path: str) -> str:
    base, mark, query = url.partition("?")
    return f"{base.rstrip('/')}/{quote(path, errors='surrogatepass')}{mark}{query}"


def _steps(source: Source) -> str:
    return source.steps or f"Put {'the photos in' if source.photos else 'a copy at'} {source.path}."


def _extract(archive: Archive, member: str, target: Path) -> None:
    data = archive.read(member, MAX_PHOTO_BYTES)
    # A fixed name, so that the next fetch takes over what a killed one left.
    scratch = target.with_name(f".{target.name}.unzipped")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch.write_bytes(data)
    if problem := _not_an_image(scratch):
        scratch.unlink()
        raise DownloadError(f"Cannot use {member} from the archive: {problem}.")
    scratch.replace(target)


def _not_an_image(path: Path) -> str | None:
    """Photos have no published hashes. Decoding finds a cut file, and an error page sent as a success."""
    try:
        open_raw(path)
    except ImageError:
        return "it is not a whole image"
    return None


def _not_an_archive(path: Path) -> str | None:
    return None if zipfile.is_zipfile(path) else "it is not a zip archive"
