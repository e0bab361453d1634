"""What `model.arch` and `model.pretrained` name: a tag, a hub repository, a folder or a file."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.model import Runtime
from vlbench.models.clip.architecture import Config, is_json, read_architecture, split_config
from vlbench.models.clip.library import open_clip
from vlbench.models.common.fitting import CONFIGS, refuse_misfit
from vlbench.weights import Checkpoint, HashedFiles, find_checkpoint, first_line
from vlbench.weights.adapters import ADAPTER_CONFIG
from vlbench.weights.contents import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS, WEIGHT_SUFFIXES, loose_weights

_PREPROCESSING = ("mean", "std", "interpolation", "resize_mode")


@dataclass(frozen=True)
class Source:
    """Exactly one of `tag`, `file` and `repository` is set."""

    arch: str
    config: Config
    preprocessing: Config = field(default_factory=dict)
    tag: str | None = None
    file: HashedFiles | None = None
    repository: Checkpoint | None = None
    adapter: Checkpoint | None = None
    """Set where `model.pretrained` is an adapter, and the rest describes the base that it names."""

    @property
    def content(self) -> Checkpoint | str:
        """What names the weights in a fingerprint."""
        return self.repository or (self.file.digest if self.file else f"{self.arch}:{self.tag}")

    def unchanged(self) -> AbstractContextManager[None]:
        files = self.file or self.repository
        return files.unchanged() if files else nullcontext()

    def local_weights(self) -> Path | None:
        """The file of weights, unless it has to be downloaded."""
        if self.repository is None or self.repository.revision is not None:
            return self.file.path if self.file else None
        return _weights_in(self.repository)


def find_source(arch: str, pretrained: str, runtime: Runtime, follow: bool = True) -> Source:
    """Downloads no weights, and does not import open_clip, which takes seconds."""
    path = Path(pretrained).expanduser()
    if path.is_file():
        return Source(arch, *read_architecture(arch), file=HashedFiles(path, runtime))
    if path.suffix in WEIGHT_SUFFIXES and not path.is_dir():
        raise UserError(f"The checkpoint {pretrained} does not exist. Check model.pretrained.")
    if "/" not in pretrained and not any((path / name).is_file() for name in CONFIGS):
        if is_json(arch):
            raise UserError(
                f"'{pretrained}' is not a file. With a JSON model.arch, model.pretrained must be one."
            )
        return Source(arch, *read_architecture(arch), tag=pretrained)
    name = pretrained.removeprefix("hf-hub:").removeprefix("local-dir:")
    repository = find_checkpoint(name, runtime, probe=CONFIGS[::-1])
    if not repository.has(OPEN_CLIP_CONFIG):
        base = repository.settings(ADAPTER_CONFIG).get("base_model_name_or_path")
        if base and follow:
            return replace(find_source(arch, str(base), runtime, follow=False), adapter=repository)
        if repository.has(ADAPTER_CONFIG):
            raise UserError(
                f"{name} is a PEFT adapter. Give it as model.adapter={name}, "
                "and the weights that it was trained on as model.pretrained."
            )
        refuse_misfit(repository, "clip")
        raise UserError(
            f"{name} has no {OPEN_CLIP_CONFIG}. Give its file of weights as model.pretrained, with model.arch."
        )
    config = split_config(repository.settings(OPEN_CLIP_CONFIG), f"{OPEN_CLIP_CONFIG} of {name}")
    return Source(f"as in its {OPEN_CLIP_CONFIG}", *config, repository=repository)


def creation_arguments(source: Source, tuned_from: str | None) -> dict[str, Any]:
    """`pretrained`, the weights on disk, and their `preprocessing`. A known mismatch is an error."""
    if source.repository is not None:
        return {"pretrained": _weights_in(source.repository), "preprocessing": source.preprocessing}
    weights, preprocessing = source.local_weights(), source.preprocessing
    if tag := source.tag or tuned_from:
        published = _published(source, tag)
        preprocessing = {key: published[key] for key in _PREPROCESSING if key in published} | preprocessing
        if source.tag:
            try:
                weights = open_clip().download_pretrained(published)
            except Exception as error:  # open_clip passes on whatever its two download routes raise.
                raise UserError(
                    f"Cannot download the '{tag}' weights of {source.arch}: {first_line(error)} "
                    "Check your connection, or give a local copy as model.pretrained=FILE."
                ) from error
    elif not preprocessing:
        _refuse_unusual_preprocessing(source)
    return {"pretrained": weights, "preprocessing": preprocessing}


def _refuse_unusual_preprocessing(source: Source) -> None:
    table = open_clip().pretrained
    tags = table.list_pretrained_tags_by_model(source.arch)
    usual = table.get_pretrained_cfg("ViT-B-32", "openai")
    published = [table.get_pretrained_cfg(source.arch, tag) for tag in tags]
    if tags and all(any(one[key] != usual[key] for key in _PREPROCESSING) for one in published):
        raise UserError(
            f"Published {source.arch} models have their own preprocessing, which {source.local_weights()} does "
            f"not record. Name the one that it follows, such as model.tuned_from={tags[0]}."
        )


def _published(source: Source, tag: str) -> dict[str, Any]:
    table = open_clip().pretrained
    if is_json(source.arch):
        raise UserError(
            "model.tuned_from is a tag of a named architecture. With a JSON model.arch, "
            "state quick_gelu and any preprocess_cfg in that file."
        )
    plain = source.arch.removesuffix("-quickgelu")
    for arch in (source.arch, plain, f"{plain}-quickgelu"):
        if published := table.get_pretrained_cfg(arch, tag):
            quick = published.get("quick_gelu", False)
            if quick != source.config.get("quick_gelu", False):
                raise UserError(
                    f"The '{tag}' weights were trained {'with' if quick else 'without'} QuickGELU, and "
                    f"{source.arch} would give wrong scores. Use model.arch={plain}{'-quickgelu' if quick else ''}."
                )
            return dict(published)
    tags = ", ".join(table.list_pretrained_tags_by_model(plain)) or "none"
    raise UserError(f"'{tag}' is not a file, a hub name or a tag of {source.arch}. Its tags: {tags}.")


def _weights_in(repository: Checkpoint) -> Path:
    if usual := next((name for name in OPEN_CLIP_WEIGHTS if repository.has(name)), None):
        return repository.file(usual)
    others = loose_weights(repository.names or ())
    if len(others) != 1:
        problem = f"several files of weights ({', '.join(others[:4])})" if others else "no file of weights"
        raise UserError(
            f"Cannot load {repository.source}: it has {problem}. Give one as model.pretrained, "
            f"and its {OPEN_CLIP_CONFIG} as model.arch."
        )
    return repository.file(others[0])
