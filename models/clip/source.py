"""What `model.arch` and `model.pretrained` name: a tag, a hub repository, a folder or a file."""

from __future__ import annotations

import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vlbench.errors import UserError, unknown_name
from vlbench.interfaces.model import Runtime
from vlbench.weights import Checkpoint, digest_of, find_checkpoint, first_line

_CONFIG = "open_clip_config.json"
_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".npz")
_PREPROCESSING = ("mean", "std", "interpolation", "resize_mode")


@dataclass(frozen=True)
class Source:
    """Exactly one of `tag`, `file` and `repository` is set."""

    arch: str
    config: dict[str, Any]
    digest: str
    tag: str | None = None
    file: Path | None = None
    repository: Checkpoint | None = None


def find_source(arch: str, pretrained: str, runtime: Runtime) -> Source:
    """Downloads no weights, and does not import open_clip, which takes seconds."""
    path = Path(pretrained).expanduser()
    if path.is_file():
        return Source(arch, _arch_config(arch), digest_of(path, runtime), file=path)
    if path.suffix in _SUFFIXES:
        raise UserError(f"The checkpoint {pretrained} does not exist. Check model.pretrained.")
    if "/" not in pretrained and not (path / _CONFIG).is_file():
        return Source(arch, _arch_config(arch), f"{arch}:{pretrained}", tag=pretrained)
    name = pretrained.removeprefix("hf-hub:").removeprefix("local-dir:")
    repository = find_checkpoint(name, runtime, probe=_CONFIG)
    try:
        config = json.loads(repository.file(_CONFIG).read_bytes())["model_cfg"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{_CONFIG} of {name} is not JSON with a model_cfg.") from error
    return Source(f"as in its {_CONFIG}", config, repository.digest, repository=repository)


def creation_arguments(source: Source, tuned_from: str | None) -> dict[str, Any]:
    """For `open_clip.create_model`, with the weights on disk. A known mismatch is an error, not a warning."""
    import open_clip

    if source.repository is not None:
        return {"model_name": f"local-dir:{_download(source.repository)}"}
    arguments: dict[str, Any] = {"model_name": source.arch, "pretrained": str(source.file)}
    if tag := source.tag or tuned_from:
        published = _published(source, tag)
        arguments["force_preprocess_cfg"] = {
            key: published[key] for key in _PREPROCESSING if key in published
        }
        if source.tag:
            try:
                arguments["pretrained"] = open_clip.download_pretrained(published)
            except Exception as error:  # open_clip passes on whatever its two download routes raise.
                raise UserError(
                    f"Cannot download the '{tag}' weights of {source.arch}: {first_line(error)} "
                    "Check your connection, or give a local copy as model.pretrained=FILE."
                ) from error
        return arguments
    tags = open_clip.list_pretrained_tags_by_model(source.arch)
    usual = open_clip.transform.PreprocessCfg()
    if tags and all(
        any(
            open_clip.get_pretrained_cfg(source.arch, tag)[key] != getattr(usual, key)
            for key in _PREPROCESSING
        )
        for tag in tags
    ):
        raise UserError(
            f"Published {source.arch} models have their own preprocessing, which {source.file} does not record. "
            f"Name the one that it follows, such as model.tuned_from={tags[0]}."
        )
    return arguments


def _published(source: Source, tag: str) -> dict[str, Any]:
    import open_clip

    plain = source.arch.removesuffix("-quickgelu")
    for arch in (source.arch, plain, f"{plain}-quickgelu"):
        if published := open_clip.get_pretrained_cfg(arch, tag):
            quick = published.get("quick_gelu", False)
            if quick != source.config.get("quick_gelu", False):
                raise UserError(
                    f"The '{tag}' weights were trained {'with' if quick else 'without'} QuickGELU, and "
                    f"{source.arch} would give wrong scores. Use model.arch={plain}{'-quickgelu' if quick else ''}."
                )
            return dict(published)
    tags = ", ".join(open_clip.list_pretrained_tags_by_model(plain)) or "none"
    raise UserError(f"'{tag}' is not a file, a hub name or a tag of {source.arch}. Its tags: {tags}.")


def _arch_config(arch: str) -> dict[str, Any]:
    spec = find_spec("open_clip")
    file = Path(spec.origin or "" if spec else "").parent / "model_configs" / f"{arch}.json"
    if file.is_file():
        return dict(json.loads(file.read_bytes()))
    import open_clip

    if arch not in open_clip.list_models():
        if ":" in arch:
            raise UserError(f"Give a hub name or a folder as model.pretrained={arch}, not as model.arch.")
        raise unknown_name("open_clip architecture", arch, open_clip.list_models())
    return dict(open_clip.get_model_config(arch))


def _download(repository: Checkpoint) -> Path:
    """The folder that holds the repository's config and weights."""
    if repository.revision is None:
        return Path(repository.source)
    try:
        return repository.file(_WEIGHTS[0]).parent
    except UserError:
        return repository.file(_WEIGHTS[1]).parent
