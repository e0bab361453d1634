"""Repositories on the Hugging Face hub: their commits, their files, and what those hold."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from vlbench.errors import UserError
from vlbench.interfaces.model import Runtime
from vlbench.storage.files import replacing
from vlbench.weights.local import digest_of
from vlbench.weights.refusals import first_line

# A repository is named without a download, and so without its index of shards. All its files count but these.
_NEVER_READ = (".*", "*.md", "*.log", "*.out", "*.err", "*.csv", "*.jsonl", "*.png", "*.jpg", "events.out.*")


class AbsentFileError(UserError):
    """The repository exists, and has no such file."""


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """One file of a repository, downloaded into the hub's cache if need be."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except errors.GatedRepoError as error:
        raise UserError(
            f"{repository} is gated. Accept its terms at https://huggingface.co/{repository}, "
            "then log in with `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UserError(f"{repository} has no branch, tag or commit '{revision}'.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise AbsentFileError(f"The repository {repository} has no {name}.") from error
    except Exception as error:  # The hub's errors, its HTTP client's and the disk's share no narrower base.
        raise UserError(
            f"Cannot get {name} of {repository} from huggingface.co: {first_line(error)} "
            "Check the name, your connection and your token, or give a local copy of the checkpoint."
        ) from error


def find_snapshot(repository: str, revision: str | None, probes: Sequence[str]) -> Path:
    """The cache's folder for a revision's commit, found by downloading one of the small files `probes`."""
    # Without a connection, only a file that is already here can be found.
    for probe in sorted(probes, key=lambda name: not is_cached(repository, name, revision)):
        with suppress(AbsentFileError):
            return hub_file(repository, probe, revision).parent
    raise AbsentFileError(f"The repository {repository} has none of {', '.join(probes)}.")


def file_hashes(repository: str, snapshot: Path) -> dict[str, str] | None:
    """The hub's hash of each file at the top of a commit, without the files. None where it will not say."""
    from huggingface_hub import HfApi, constants

    # A commit never changes, so the answer is kept with the repository's other files.
    kept = snapshot.parents[1] / "file_hashes" / f"{snapshot.name}.json"
    with suppress(OSError, ValueError):
        return dict(json.loads(kept.read_bytes()))
    if constants.HF_HUB_OFFLINE:  # Then nothing can be loaded but what the cache holds.
        return {file.name: _cached_hash(file) for file in snapshot.iterdir() if file.is_file()}
    try:
        entries = list(HfApi().list_repo_tree(repository, revision=snapshot.name))
    except Exception:  # The commit then names the content, which is safe.
        return None
    hashes = {
        entry.path: entry.lfs.sha256 if entry.lfs else entry.blob_id  # type: ignore[union-attr]
        for entry in entries
        if hasattr(entry, "blob_id")
    }
    with suppress(OSError), replacing(kept) as scratch:
        scratch.write_text(json.dumps(hashes))
    return hashes


def may_be_read(name: str) -> bool:
    """Return True if a repository's file of this name can play a part in a model's scores."""
    return not any(fnmatchcase(name, pattern) for pattern in _NEVER_READ)


def is_cached(repository: str, name: str, revision: str | None) -> bool:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # A download explains a malformed name.
        return isinstance(try_to_load_from_cache(repository, name, revision=revision), str)
    return False


def cached_commit(file: Path) -> dict[str, str]:
    """The repository and the commit of a file that another library took from the hub, if it did."""
    repository, snapshots, commit = ("", "", "", *file.parts)[-4:-1]
    if snapshots != "snapshots" or not repository.startswith("models--"):
        return {}
    return {repository.removeprefix("models--").replace("--", "/"): commit}


def _cached_hash(file: Path) -> str:
    """The cache links each file to one that is named by the hub's hash, where it can make links."""
    return file.readlink().name if file.is_symlink() else digest_of(file, Runtime())
