"""Datasets on the Hugging Face hub, and the commit that was fetched."""

import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from vlbench.errors import UserError
from vlbench.interfaces.dataset import Source

_COMMIT = ".commit"


class RefusedError(UserError):
    """The hub does not show the dataset to this user."""


def fetched_commit(folder: Path) -> str | None:
    """The commit at which `vlbench fetch` got a hub dataset. None for a folder that was copied by hand."""
    try:
        return (folder / _COMMIT).read_text(encoding="ascii").strip()
    except (OSError, ValueError):
        return None


def download_dataset(source: Source) -> None:
    """Get `source.files` at one commit. They gather in a hidden folder, which a later call continues."""
    from huggingface_hub import HfApi, errors

    from vlbench.terminal import progress

    assert source.hub is not None
    api = HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None, library_name="vlbench")
    partial = source.path.with_name(f".{source.path.name}.part")
    try:
        commit = str(api.dataset_info(source.hub, revision=source.revision, timeout=30).sha)
        listed = api.list_repo_files(source.hub, revision=commit, repo_type="dataset")
        names = [name for name in listed if any(fnmatchcase(name, glob) for glob in source.files or ["*"])]
        if not names:
            raise UserError(f"The hub dataset {source.hub} has no file like {' or '.join(source.files)}.")
        if partial.exists() and fetched_commit(partial) != commit:
            shutil.rmtree(partial)
        partial.mkdir(parents=True, exist_ok=True)
        (partial / _COMMIT).write_text(f"{commit}\n", encoding="ascii")
        # One at a time: the library's pool of threads would keep Ctrl-C waiting for whole shards.
        with progress(source.hub, len(names)) as advance:
            for name in names:
                if not (partial / name).resolve().is_relative_to(partial.resolve()):
                    raise UserError(f"The hub dataset {source.hub} names a file outside itself: {name!r}.")
                api.hf_hub_download(source.hub, name, repo_type="dataset", revision=commit, local_dir=partial)
                advance(1)
    except UserError:
        raise
    except (errors.RepositoryNotFoundError, errors.GatedRepoError) as error:
        raise RefusedError(
            f"The hub has no dataset {source.hub}, or shows it only to those who have signed in."
        ) from error
    except Exception as error:  # Its HTTP client and its xet client each raise their own types.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UserError(
            f"Cannot download the hub dataset {source.hub}: {reason}. Run the command again; it keeps whole files."
        ) from error
    partial.replace(source.path)
