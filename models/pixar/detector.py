"""PIXAR as a detector."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL.Image import Image

from vlbench.data.documents import read_json
from vlbench.errors import UserError
from vlbench.interfaces.declarations import built_in
from vlbench.interfaces.detector import REAL, Detector, Edit
from vlbench.models.common.built_in import BuiltIn
from vlbench.models.common.options import Option, count, flag, one_of, optional, text
from vlbench.models.common.pixels import prepared
from vlbench.models.pixar.prompt import Prompt
from vlbench.weights import Checkpoint, find_checkpoint
from vlbench.weights.contents import TRANSFORMERS_WEIGHTS

if TYPE_CHECKING:
    from vlbench.models.pixar.network import Network, Reading
    from vlbench.models.pixar.vision import Tower, View

MODES = ("fuse", "seg_only", "text_only")
_TRAINED_IN = {"PIXAR-7B": "seg_only"}
"""By the last part of a checkpoint's name, where its authors' scripts say. Its files do not."""


@built_in
class Pixar(BuiltIn, Detector):
    """A merged PIXAR checkpoint. `localise` goes on from the prompt that `classify` has already run.

    Args:
        checkpoint: A folder, or a name on the hub.
        vision_tower: Likewise; by default the CLIP that the checkpoint names.
        max_new_tokens: The longest description.
        seg_prompt_mode: What prompts SAM. By default the checkpoint's own mode where it is known, or else `fuse`.
        always_describe: Write a description in `seg_only` too, where the mask does not need one.
    """

    version = 1
    checkpoint_options = ("checkpoint", "vision_tower")
    # Each image holds a quarter of a gigabyte of keys and values in the 7B model at bf16.
    default_batch_size = 8

    checkpoint = Option(text)
    vision_tower = Option(optional(text))
    max_new_tokens = Option(count)
    _chosen_mode = Option(lambda _, mode: optional(one_of(*MODES))("seg_prompt_mode", mode))
    always_describe = Option(flag)

    def __init__(
        self,
        checkpoint: str = "jiachengcui888/PIXAR-7B",
        vision_tower: str | None = None,
        max_new_tokens: int = 128,
        seg_prompt_mode: str | None = None,
        always_describe: bool = False,
    ) -> None:
        self.checkpoint, self.vision_tower, self.max_new_tokens = checkpoint, vision_tower, max_new_tokens
        self._chosen_mode, self.always_describe = seg_prompt_mode, always_describe

    @property
    def seg_prompt_mode(self) -> str:
        return self._chosen_mode or _trained_in(self.checkpoint) or "fuse"

    @seg_prompt_mode.setter
    def seg_prompt_mode(self, mode: str | None) -> None:
        self._chosen_mode = mode

    def _identity(self) -> tuple[Any, ...]:
        described = ["described"] if self.always_describe and self.seg_prompt_mode == "seg_only" else []
        return (
            "pixar",
            (self._files, self._tower_files),
            self.max_new_tokens,
            self.seg_prompt_mode,
            *described,
        )

    def _former_identity(self) -> tuple[Any, ...]:
        """A result in the mode that was the default for every checkpoint gives way to one in the right mode."""
        return self._identity() if self._chosen_mode else (*self._identity()[:3], "fuse")

    def describe(self) -> dict[str, Any]:
        return {"vision_tower": self._tower_files.source, "seg_prompt_mode": self.seg_prompt_mode}

    def notes(self) -> list[str]:
        trained = _trained_in(self.checkpoint)
        if trained is None and self._chosen_mode is None:
            return [
                "The checkpoint ran in the mode fuse. If it was trained in another, set model.seg_prompt_mode."
            ]
        if trained not in (None, self.seg_prompt_mode):
            return [
                f"The checkpoint was trained in {trained}, so {self.seg_prompt_mode} runs untrained layers."
            ]
        return []

    def checkpoints(self) -> dict[str, str | None]:
        return self._files.commits() | self._tower_files.commits()

    def downloads(self) -> list[str]:
        return [
            files.source
            for files in (self._files, self._tower_files)
            if not files.is_here(*TRANSFORMERS_WEIGHTS)
        ]

    def load(self) -> None:
        _ = self._prompt, self._network

    def prepare_image(self, image: Image) -> View:
        return self._tower.view(image)

    def classify(self, images: list[Image]) -> list[int]:
        self._last = None  # Frees the last batch's keys and values before this one's are made.
        reading = self._read(images)
        probabilities = self._network.classes(reading)
        if not probabilities.isfinite().all():
            raise UserError(
                f"{self.checkpoint} gives NaN at precision={self.runtime.precision}. Try bf16 or fp32."
            )
        self._last = list(images), reading
        return probabilities.argmax(dim=-1).tolist()

    def tamper_scores(self, images: list[Image]) -> list[float]:
        same = self._last is not None and list(map(id, images)) == list(map(id, self._last[0]))
        reading = self._last[1] if self._last and same else self._read(images)
        return (1 - self._network.classes(reading)[:, REAL]).tolist()

    def localise(self, images: list[Image]) -> list[Edit]:
        reading = self._recall(images) or self._read(images)
        objects = self._network.objects(reading).tolist()
        prompts, generated = self._network.sam_prompts(
            reading, self.seg_prompt_mode, self._prompt.end, self.max_new_tokens, self.always_describe
        )
        del reading
        edits = []
        for view, prompt, probabilities, ids in zip(
            self._views(images), prompts, objects, generated, strict=True
        ):
            logits = self._network.mask_logits(view.sam_pixels().to(prompt), prompt)
            description = self._prompt.decode(ids) if ids else None
            edits.append(Edit(logits.sigmoid().cpu().numpy(), probabilities, description))
        return edits

    def _views(self, images: list[Any]) -> list[View]:
        return prepared(self, images)

    def _read(self, images: list[Any]) -> Reading:
        return self._network.read(self._tower.patches(self._views(images)), self._prompt)

    def _recall(self, images: list[Any]) -> Reading | None:
        """What `classify` read of these images. Generating alters it, so it serves once."""
        last, self._last = self._last, None
        if last is None:
            return None
        seen, reading = last
        rows = {id(image): row for row, image in enumerate(seen)}
        if any(id(image) not in rows for image in images):
            return None
        return reading.rows([rows[id(image)] for image in images])

    @cached_property
    def _last(self) -> tuple[list[Any], Reading] | None:
        """The images that `classify` was last given, and what it read of them."""
        return None

    @cached_property
    def _files(self) -> Checkpoint:
        return find_checkpoint(self.checkpoint, self.runtime)

    @cached_property
    def _config(self) -> dict[str, Any]:
        config = read_json(self._files.file("config.json"))
        if not isinstance(config, dict) or not {"vision_tower", "mm_vision_select_layer"} <= config.keys():
            raise UserError(
                f"The config.json of {self.checkpoint} is not PIXAR's. "
                "Set model.checkpoint to a merged PIXAR checkpoint."
            )
        return config

    @cached_property
    def _tower_files(self) -> Checkpoint:
        if self.vision_tower is not None:
            return find_checkpoint(self.vision_tower, self.runtime)
        name = self._config["vision_tower"]
        folder = Path(self._files.source).resolve()
        nearby = [] if self._files.revision else [folder / name, folder.parent / name]
        try:
            return find_checkpoint(next((str(path) for path in nearby if path.is_dir()), name), self.runtime)
        except UserError as error:
            raise UserError(
                f"{self.checkpoint} needs the vision tower {name}; model.vision_tower= gives its place. {error}"
            ) from error

    @cached_property
    def _prompt(self) -> Prompt:
        return Prompt(self._files)

    @cached_property
    def _tower(self) -> Tower:
        from vlbench.models.pixar.vision import Tower

        return Tower(self._tower_files, self._config["mm_vision_select_layer"], self.runtime)

    @cached_property
    def _network(self) -> Network:
        from vlbench.models.pixar.layout import load_network

        with self._files.unchanged():
            return load_network(self._files, self._tower.width, self.runtime)


def _trained_in(checkpoint: str) -> str | None:
    """Of a hub name, a download under that name, or a snapshot in the hub's cache."""
    parts = Path(checkpoint).parts
    name = (
        parts[-3].rpartition("--")[2]
        if parts[-2:-1] == ("snapshots",) and len(parts) > 2
        else Path(checkpoint).name
    )
    return _TRAINED_IN.get(name)
