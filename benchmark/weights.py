"""Finding a checkpoint, naming its exact content, and loading it with nothing left at random."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from vlbench.digests import Digests
from vlbench.errors import UserError
from vlbench.interfaces.model import Runtime
from vlbench.store import key_of


def fingerprint_of(runtime: Runtime, *parts: Any) -> str:
    """A fingerprint of the precision and of `parts`: a digest of the weights, and the options that matter."""
    return key_of(runtime.precision, json.dumps(parts, sort_keys=True, default=str)).hex()


def digest_of(path: Path, runtime: Runtime) -> str:
    """The content hash of a file, or of the files that lie directly in a folder."""
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    parts: list[str | bytes] = []
    for file, digest in zip(files, Digests(runtime.cache_dir).of(files), strict=True):
        if isinstance(digest, OSError):
            raise UserError(f"Cannot read the checkpoint {file}: {digest.strerror}. Check the path.")
        parts += [digest] if file == path else [file.name, digest]
    return key_of(*parts).hex()


@dataclass(frozen=True)
class Checkpoint:
    """A local folder, or one commit of a hub repository."""

    source: str
    revision: str | None
    """None for a folder."""
    digest: str

    def file(self, name: str) -> Path:
        """One of its files, downloaded if need be."""
        if self.revision is not None:
            return hub_file(self.source, name, self.revision)
        path = Path(self.source, name)
        if not path.is_file():
            raise UserError(f"The checkpoint {self.source} has no {name}. Give a folder with all its files.")
        return path

    def part(self, loader: Any, **options: Any) -> Any:
        """`loader.from_pretrained` on this checkpoint, for a tokenizer, a processor or a config."""
        try:
            with _quiet_transformers():
                return loader.from_pretrained(self.source, revision=self.revision or "main", **options)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot load {self.source}: {first_line(error)}") from error

    def tokenizer(self, **options: Any) -> Any:
        from transformers import AutoTokenizer

        tokenizer = self.part(AutoTokenizer, **options)
        # Without its files a tokenizer still loads, and then reads every word as unknown.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise UserError(
                f"The checkpoint {self.source} has no vocabulary. Save its tokenizer beside the weights."
            )
        return tokenizer

    def image_processor(self) -> Any:
        from transformers import AutoImageProcessor

        # Pillow resized the training images. The default back end, torchvision, gives other pixels.
        return self.part(AutoImageProcessor, backend="pil")

    def network(self, loader: Any, runtime: Runtime, harmless: Sequence[str] = (), **options: Any) -> Any:
        """A transformers model in eval mode on the runtime's device. See `check_keys` for `harmless`."""
        network, info = self.part(
            loader, dtype=runtime.dtype, output_loading_info=True, ignore_mismatched_sizes=True, **options
        )
        misshapen = [name for name, *_ in info["mismatched_keys"]]
        check_keys(self.source, [*info["missing_keys"], *misshapen], info["unexpected_keys"], harmless)
        return network.to(runtime.device).eval()


def find_checkpoint(
    name: str, runtime: Runtime, revision: str | None = None, probe: str = "config.json"
) -> Checkpoint:
    """Resolve a folder or a hub name. Of a hub repository only the small file `probe` is downloaded."""
    path = Path(name).expanduser()
    if path.is_dir():
        return Checkpoint(str(path), None, digest_of(path, runtime))
    if path.exists() or name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise UserError(
            f"The checkpoint {name} is not a folder. Give a folder or a hub name such as org/model."
        )
    commit = hub_file(name, probe, revision).parent.name
    return Checkpoint(name, commit, f"{name}@{commit}")


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # The hub's errors, its HTTP client's and the disk's share no narrower base.
        raise UserError(
            f"Cannot get {name} of {repository} from huggingface.co: {first_line(error)} "
            "Check the name, your connection and your token, or give a local copy of the checkpoint."
        ) from error


def check_keys(
    source: str, missing: Iterable[str], unexpected: Iterable[str], harmless: Sequence[str] = ()
) -> None:
    """Refuse a load with any missing or unused tensor that no glob pattern in `harmless` matches."""
    problems = {"lacks, or has another shape for,": missing, "has no place in this network for": unexpected}
    for problem, names in problems.items():
        bad = sorted(name for name in names if not any(fnmatchcase(name, pattern) for pattern in harmless))
        if bad:
            more = f" and {len(bad) - 5} more" if len(bad) > 5 else ""
            raise UserError(
                f"The checkpoint {source} {problem} {', '.join(bad[:5])}{more}. "
                "Its scores would be wrong; give a checkpoint that was trained for this model."
            )


def first_line(error: BaseException) -> str:
    line = (str(error).strip().splitlines() or [type(error).__name__])[0].strip()
    return line if line.endswith(".") else f"{line}."


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Its loading report repeats what `check_keys` says, and its progress bar fights with ours."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
