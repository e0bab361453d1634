"""The wrapper. It imports torch and open_clip only when weights are needed."""

from __future__ import annotations

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vlbench.errors import UserError
from vlbench.interfaces.declarations import built_in
from vlbench.interfaces.model import DualEncoder, Tokens
from vlbench.models.clip.architecture import Config, context_length, image_size, is_json, sized
from vlbench.models.clip.source import Source, find_source
from vlbench.models.clip.stored import find_clip, has_adapter_layers, stated_activation
from vlbench.models.common.built_in import PROBE_CAPTIONS, BuiltIn, loading, probe_image
from vlbench.models.common.options import Option, flag, optional, required, text
from vlbench.storage.cache import Store, key_of
from vlbench.weights import Checkpoint, find_checkpoint
from vlbench.weights.adapters import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from vlbench.weights.contents import OPEN_CLIP_WEIGHTS
from vlbench.weights.hub import cached_commit

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

    from vlbench.interfaces.heatmap import Heatmap, Margin
    from vlbench.interfaces.preprocessing import Preprocessing
    from vlbench.models.clip.network import Network
    from vlbench.weights.networks import StoredNetwork


def _architecture(name: str, value: object) -> str:
    """open_clip spells OpenAI's ViT-B/32 as ViT-B-32."""
    arch = str(value)
    return arch if ":" in arch or is_json(arch) else arch.replace("/", "-")


@built_in
class Clip(BuiltIn, DualEncoder):
    """Any model of open_clip.

    Args:
        arch: An open_clip name or a JSON file. If None, `default_arch` is assumed.
        pretrained: An open_clip tag, a hub name, a folder or a file.
        tuned_from: The tag that a file started from. It gives the preprocessing, and checks the activation.
        adapter: A PEFT adapter for `pretrained`, as a folder or a hub name.
        weights_key: Which network to score, in a file that holds several.
        shortcuts: False runs open_clip's own forward pass.

    Example:
        Clip("ViT-B-32", "runs/epoch_3.pt", weights_key="ema")
    """

    version = 1
    checkpoint_options = ("pretrained", "adapter")
    default_text_batch_size = 512  # Captions are packed, not padded, and a larger batch shares more prefixes.
    text_order = "alphabetical"

    arch = Option(optional(_architecture))
    pretrained = Option(
        required("model.pretrained is empty, and random weights are never scored. Give a tag or a file.")
    )
    tuned_from = Option(optional(text))
    adapter = Option(optional(text))
    weights_key = Option(optional(text))
    shortcuts = Option(flag)
    default_arch = Option(text)

    def __init__(
        self,
        arch: str | None,
        pretrained: str,
        tuned_from: str | None = None,
        adapter: str | None = None,
        weights_key: str | None = None,
        shortcuts: bool = True,
        default_arch: str = "ViT-B-32-quickgelu",
    ) -> None:
        self.arch, self.pretrained, self.tuned_from, self.adapter = arch, pretrained, tuned_from, adapter
        self.weights_key, self.shortcuts, self.default_arch = weights_key, shortcuts, default_arch

    def _identity(self) -> tuple[Any, ...]:
        source, stored = self._source, self._stored
        # A file's name for its network matters only where it has a choice of them.
        key = self.weights_key if stored is None else None if stored.is_default else stored.key
        preprocessing = source.preprocessing if source.file else None
        extras = (self._adapter, key, preprocessing)
        return "open_clip", source.content, self._config, self.tuned_from, *(extras if any(extras) else ())

    def _former_identity(self) -> tuple[Any, ...]:
        name, content, _, *rest = self._identity()
        return name, content, self._source.config, *rest

    def describe(self) -> dict[str, Any]:
        config = self._network.config if "_network" in vars(self) else self._config
        facts = {"arch": self._source.arch, "activation": self._activation}
        sizes = {"image_size": image_size(config), "context_length": context_length(config)}
        return facts | sizes | (self._stored.facts() if self._stored else {})

    def labels(self) -> dict[str, Any]:
        return self._stored.archive.labels() if self._stored else {}

    def notes(self) -> list[str]:
        stored, notes = self._stored, []
        if self._source.file and not (self.arch or self.tuned_from or (stored and stated_activation(stored))):
            plain = self.default_arch.removesuffix("-quickgelu")
            notes.append(
                f"{self.pretrained} does not record its activation, and {self._activation} was assumed; the "
                "other would give other scores. If it started from OpenAI's weights, set model.tuned_from=openai "
                f"or model.arch={plain}-quickgelu. If not, set model.arch={plain}."
            )
        return notes + (stored.notes() if stored else []) + super().notes()

    def checkpoints(self) -> dict[str, str | None]:
        own: dict[str, str | None] = {self.pretrained: None} if self._source.file else {}
        if self._source.tag:
            own = json.loads(self._tags.get([self._tag_key]).get(self._tag_key, b"{}"))
        return own | super().checkpoints()

    def downloads(self) -> list[str]:
        source = self._source
        if source.tag and not self._tags.get([self._tag_key]):
            return [f"open_clip's '{source.tag}' weights of {source.arch}, unless it has them already"]
        wanted = [(source.repository, OPEN_CLIP_WEIGHTS), (self._adapter, ADAPTER_WEIGHTS)]
        return [found.source for found, names in wanted if found and not found.is_here(*names)]

    def load(self) -> None:
        with loading():
            _ = self._network

    def shared_preprocessing(self) -> Preprocessing:
        return self._network.preprocessing

    def prepare_image(self, image: Image) -> torch.Tensor:
        return self._network.pixels(image)

    def tokenize_texts(self, texts: list[str]) -> list[Tokens]:
        return self._network.tokens(texts)

    def encode_images(self, images: list[Image]) -> torch.Tensor:
        from vlbench.models.common.pixels import pixel_batch

        return self._network.towers.encode_images(pixel_batch(self, images))

    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        return self._network.towers.encode_texts(self._network.tokenizer(texts), self.runtime.device)

    def heatmap(self, image: Image, margin: Margin) -> Heatmap | None:
        from vlbench.explaining.towers import open_clip_map

        return open_clip_map(self._network.towers.network, self._network.pixels, image, margin)

    @cached_property
    def _source(self) -> Source:
        source = find_source(self.arch or self.default_arch, self.pretrained, self.runtime)
        if self.tuned_from and source.file is None:
            raise UserError("model.tuned_from describes a local file, and model.pretrained is not one.")
        return source

    @cached_property
    def _adapter(self) -> Checkpoint | None:
        if self.adapter is None:
            return self._source.adapter
        if self._source.adapter:
            raise UserError(f"{self.pretrained} is an adapter itself. Merge it, or leave out model.adapter.")
        adapter = find_checkpoint(self.adapter, self.runtime, probe=ADAPTER_CONFIG)
        adapter.file(ADAPTER_CONFIG)
        return adapter

    @cached_property
    def _stored(self) -> StoredNetwork | None:
        """None for weights that are yet to be downloaded."""
        with self._source.unchanged():
            path = self._source.local_weights()
            stored = find_clip(path, self.weights_key) if path else None
        if stored and (stated := stated_activation(stored)) not in (None, self._activation):
            plain = self._source.arch.removesuffix("-quickgelu")
            raise UserError(
                f"{self.pretrained} was trained with {stated}, and {self._source.arch} would give wrong scores. "
                f"Give a model.arch that has it, such as {plain}{'-quickgelu' if stated == 'QuickGELU' else ''}."
            )
        if stored and has_adapter_layers(stored) and self._adapter and self._adapter.has(*ADAPTER_WEIGHTS):
            self._load_notes.append(
                f"The adapter's weights are those in {self.pretrained}, not in {self.adapter}."
            )
        return stored

    @cached_property
    def _config(self) -> Config:
        return sized(self._source.config, self._stored.shapes if self._stored else {}, self.pretrained)

    @property
    def _activation(self) -> str:
        return "QuickGELU" if self._source.config.get("quick_gelu") else "GELU"

    @cached_property
    def _tags(self) -> Store:
        """The commit that each tag was downloaded at, for runs that find every score in the cache."""
        return Store(self.runtime.cache_dir, "open_clip tags", "commits of open_clip's tags")

    @property
    def _tag_key(self) -> bytes:
        return key_of(self._source.arch, self._source.tag or "")

    @cached_property
    def _network(self) -> Network:
        from vlbench.models.clip.network import Network

        _ = self._stored
        network = Network(self._source, self.tuned_from, self.runtime, self.weights_key, self._adapter)
        if self._source.tag:
            self._tags.put({self._tag_key: json.dumps(cached_commit(network.path)).encode()})
        towers, device = network.towers, self.runtime.device
        pixels = network.pixels(probe_image())[None].to(device, self.runtime.dtype)
        ids = network.tokenizer(list(PROBE_CAPTIONS))
        towers.image_shortcut = towers.image_layers is not None and self._proves(
            "the image tower",
            lambda: towers.encode_images(pixels),
            lambda: towers.network.encode_image(pixels),
        )
        towers.text_shortcut = towers.text_layers is not None and self._proves(
            "the text tower",
            lambda: towers.encode_texts(ids, device),
            lambda: towers.network.encode_text(ids.to(device)),
        )
        return network
