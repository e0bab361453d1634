"""What a checkpoint of sentence-transformers says about itself. It is read without the library or the weights."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from vlbench.errors import UserError
from vlbench.weights import Checkpoint, first_line
from vlbench.weights.adapters import ADAPTER_CONFIG
from vlbench.weights.contents import MODULES

_IMAGE_PROCESSORS = ("preprocessor_config.json", "processor_config.json")


@dataclass(frozen=True)
class Module:
    reference: str
    """The import path of its class."""
    folder: str

    @property
    def kind(self) -> str:
        return self.reference.rpartition(".")[2]


class SentenceLayout:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self.config = checkpoint.settings("config_sentence_transformers.json")

    @cached_property
    def modules(self) -> list[Module]:
        """The modules that modules.json lists. Each Router is followed by those of its routes."""
        if not self._checkpoint.has(MODULES):
            return []
        with self._checkpoint.unchanged():
            try:
                listed = json.loads(self._checkpoint.file(MODULES).read_bytes())
                modules = [Module(str(entry["type"]), str(entry["path"])) for entry in listed]
            except (ValueError, TypeError, KeyError) as error:
                raise UserError(
                    f"{MODULES} of {self._checkpoint.source} is not a list of modules, each with a type and a "
                    f"path: {first_line(error)} Save the model again."
                ) from error
        return [found for module in modules for found in self._with_routes(module)]

    @property
    def model_type(self) -> str:
        """The library's class for it. Older rerankers are plain classifiers, which do not state one."""
        architecture = str((self.settings("", "config.json").get("architectures") or [""])[0])
        is_classifier = not self.modules and architecture.endswith("ForSequenceClassification")
        return str(self.config.get("model_type", "CrossEncoder" if is_classifier else "SentenceTransformer"))

    @cached_property
    def reads_images(self) -> bool:
        for folder in self._input_folders:
            stated = self.settings(folder, "sentence_bert_config.json").get("modality_config")
            if stated and any("image" in modality for modality in stated):
                return True
            if not stated and any(self.settings(folder, name) for name in _IMAGE_PROCESSORS):
                return True
        return False

    @property
    def adapted_models(self) -> list[str]:
        """The base models that its PEFT adapters name."""
        adapters = [self.settings(folder, ADAPTER_CONFIG) for folder in self._input_folders]
        return [str(adapter.get("base_model_name_or_path")) for adapter in adapters if adapter]

    @property
    def own_networks(self) -> list[str]:
        """The classes that its configs name in code of its own, which transformers may have a stand-in for."""
        maps = [self.settings(folder, "config.json").get("auto_map") or {} for folder in self._input_folders]
        return [str(name) for one in maps for loader, name in one.items() if loader.startswith("AutoModel")]

    @property
    def activation(self) -> str:
        """The name of the class that a reranker applies to its logit. Three generations of files state it."""
        network = self.settings("", "config.json")
        stated = (
            self.config.get("activation_fn")
            or network.get("sentence_transformers", {}).get("activation_fn")
            or network.get("sbert_ce_default_activation_function")
        )
        return str(stated or "Sigmoid").rpartition(".")[2]

    @property
    def is_last_token(self) -> bool:
        """Whether the modules after the network do no more than take its last token and normalise that."""
        for module in self.modules[1:]:
            if module.kind == "Pooling":
                config = self.settings(module.folder, "config.json")
                flags = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
                if config.get("pooling_mode") != "lasttoken" and flags != ["pooling_mode_lasttoken"]:
                    return False
            elif module.kind != "Normalize":
                return False
        return True

    def settings(self, folder: str, name: str) -> dict[str, Any]:
        """Return a module's JSON file, or nothing if it has none of that name."""
        path = PurePosixPath(folder, name)
        # A checkpoint lists only the files of its top folder.
        source = replace(self._checkpoint, names=None) if path.parent.name else self._checkpoint
        return source.settings(str(path))

    @property
    def _input_folders(self) -> list[str]:
        later = ("Pooling", "Normalize", "Dense", "Router")
        return [module.folder for module in self.modules if module.kind not in later] or [""]

    def _with_routes(self, module: Module) -> list[Module]:
        if module.kind not in ("Router", "Asym"):
            return [module]
        config = self.settings(module.folder, "router_config.json") or self.settings(
            module.folder, "config.json"
        )
        routes = [
            Module(reference, str(PurePosixPath(module.folder, name)))
            for name, reference in config.get("types", {}).items()
        ]
        return [module, *(found for route in routes for found in self._with_routes(route))]
