"""Which files of a checkpoint's folder a loader can read. Only those name the checkpoint, and only those are hashed.

transformers, PEFT and open_clip look for files of fixed names, and for the files that those name in turn.
A wrapper that reads a further file adds it here; until then, `Checkpoint.file` does not hand it out.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

OPEN_CLIP_CONFIG = "open_clip_config.json"
# In the order in which open_clip looks for them.
OPEN_CLIP_WEIGHTS = (
    *("open_clip_model.safetensors", "open_clip_pytorch_model.safetensors"),
    *("open_clip_pytorch_model.bin", "open_clip_pytorch_model.pth"),
    *("model.safetensors", "pytorch_model.bin", "pytorch_model.pth", "model.pth"),
)
MODULES = "modules.json"
"""sentence-transformers lists a model's modules in this file. Each has its own folder, or uses the top one."""
WEIGHT_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".npz")
# In the order in which transformers looks for them.
TRANSFORMERS_WEIGHTS = (
    *("model.safetensors", "model.safetensors.index.json"),
    *("pytorch_model.bin", "pytorch_model.bin.index.json"),
)
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
PROCESSOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")
# The files of torch.distributed.checkpoint.
DISTRIBUTED_INDEX, DISTRIBUTED_SHARDS = ".metadata", "*.distcp"

_WEIGHTS = (*OPEN_CLIP_WEIGHTS, *TRANSFORMERS_WEIGHTS, *ADAPTER_WEIGHTS)
_SETTINGS = (
    "config.json", "config.*.json", ADAPTER_CONFIG, "generation_config.json", "*processor_config.json",
    "*tokenizer_config.json", "quantiz*_config.json", OPEN_CLIP_CONFIG, "chat_template.*",
    MODULES, "config_sentence_transformers.json", "sentence_*_config.json", "router_config.json",
)  # fmt: skip
_TOKENIZERS = (
    "tokenizer*.json", "tokenizer.model*", "*.tokenizer", "*.model", "*.spm", "*vocab*.json", "vocab.txt",
    "added_tokens.json", "special_tokens_map.json", "merges.txt", "tekken.json", "bpe.codes", "dict.txt",
    "byte_maps.json", "emoji.json", "normalizer.json", "word_*.json",
)  # fmt: skip
# A processor keeps its further chat templates and tokenizers in subfolders.
_IN_SUBFOLDERS = ("additional_chat_templates/*.jinja", "*_tokenizer/*")
_TRAINER_STATE = ("optimizer*", "scheduler*", "scaler*", "rng_state*", "random_states*", "training_args.bin")

_Settings = Callable[[str], dict[str, Any]]
"""Reads a JSON file by its path in a checkpoint, and returns nothing for an absent one."""


@dataclass(frozen=True)
class SentenceModule:
    reference: str
    """The import path of its class."""
    folder: str

    @property
    def kind(self) -> str:
        return self.reference.rpartition(".")[2]

    def routing(self, settings: _Settings) -> dict[str, Any]:
        """Return a Router's config, and nothing for any other module."""
        if self.kind not in ("Router", "Asym"):
            return {}
        folder = PurePosixPath(self.folder)
        return settings(str(folder / "router_config.json")) or settings(str(folder / "config.json"))


def sentence_modules(listing: Path, settings: _Settings) -> list[SentenceModule]:
    """Return the modules that a modules.json lists. Each Router is followed by those of its routes."""

    def with_routes(module: SentenceModule) -> Iterator[SentenceModule]:
        yield module
        for name, reference in dict(module.routing(settings).get("types", {})).items():
            yield from with_routes(SentenceModule(str(reference), str(PurePosixPath(module.folder, name))))

    listed = [SentenceModule(str(one["type"]), str(one["path"])) for one in json.loads(listing.read_bytes())]
    return [found for module in listed for found in with_routes(module)]


def files_read(folder: Path) -> list[str]:
    """The sorted paths, relative to `folder`, of the files that can change a score."""
    names = {file.name for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")}
    read = {name for name in names if _matches(name, (*_WEIGHTS, *_SETTINGS, *_TOKENIZERS))}
    if "model.safetensors" in names:  # Every loader prefers it to a pickled copy.
        read -= {"pytorch_model.bin", "pytorch_model.bin.index.json"}
    if OPEN_CLIP_CONFIG in names and names.isdisjoint(OPEN_CLIP_WEIGHTS):
        read.update(loose_weights(names))
    if shards_of_ranks := [name for name in names if fnmatchcase(name, DISTRIBUTED_SHARDS)]:
        read.update((DISTRIBUTED_INDEX, *shards_of_ranks))
    read.update(
        file.relative_to(folder).as_posix() for place in _IN_SUBFOLDERS for file in folder.glob(place)
    )
    for module in _module_folders(folder):
        read.update(
            file.relative_to(folder).as_posix()
            for file in module.rglob("*")
            if not _matches(file.name, (".*", "*.md"))
        )
    if explicit := _settings(folder / "config.json").get("transformers_weights"):
        read.add(str(explicit))
    for index in [name for name in read if name.endswith(".index.json")]:
        if isinstance(shards := _settings(folder / index).get("weight_map"), dict):
            read.update(map(str, shards.values()))
    return sorted(name for name in read if (folder / name).is_file())


def loose_weights(names: Collection[str]) -> list[str]:
    """The files that may be the weights of an open_clip folder which has none of the usual name."""
    return sorted(
        name
        for name in names
        if name.endswith(WEIGHT_SUFFIXES) and not _matches(name, (".*", *_TRAINER_STATE))
    )


def _module_folders(folder: Path) -> list[Path]:
    """Return the subfolders that hold modules of sentence-transformers, such as a Dense head or a Router's routes."""
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):  # Its loader will explain.
        modules = sentence_modules(folder / MODULES, lambda path: _settings(folder / path))
        return [folder / one.folder for one in modules if (folder / one.folder).resolve() != folder.resolve()]
    return []


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _settings(file: Path) -> dict[str, Any]:
    """Return nothing if the file is absent or is not a JSON object, which its loader will explain."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}
