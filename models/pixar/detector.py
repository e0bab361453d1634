"""PIXAR as a detector."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL.Image import Image

from vlbench.data.documents import read_json
from vlbench.errors import UserError, checked_flag, unknown_name
from vlbench.interfaces.declarations import built_in
from vlbench.interfaces.detector import REAL, Detector, Edit
from vlbench.models.built_in import BuiltIn
from vlbench.models.pixar.files import ENTRY_FILES
from vlbench.models.pixar.prompt import Prompt
from vlbench.models.pixels import prepared
from vlbench.weights import Checkpoint, find_checkpoint

if TYPE_CHECKING:
    from vlbench.models.pixar.network import Network, Reading
    from vlbench.models.pixar.vision import Tower, View

MODES = ("fuse", "seg_only", "text_only")
_TRAINED_IN = {"PIXAR-7B": "seg_only"}
"""By the last part of a checkpoint's name, where its authors' scripts say. Its files do not."""


class _DefaultMode(str):
    """A mode that nobody chose. Given to the constructor again, as when an option is set, it is chosen anew."""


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

    def __init__(
        self,
        checkpoint: str = "jiachengcui888/PIXAR-7B",
        vision_tower: str | None = None,
        max_new_tokens: int = 128,
        seg_prompt_mode: str | None = None,
        always_describe: bool = False,
    ) -> None:
        if seg_prompt_mode not in (*MODES, None):
            raise unknown_name("model.seg_prompt_mode", str(seg_prompt_mode), MODES)
        if type(max_new_tokens) is not int or max_new_tokens < 1:
            raise UserError(f"model.max_new_tokens is {max_new_tokens!r}. Give a whole number from 1 up.")
        self.checkpoint = str(checkpoint)
        self.vision_tower = vision_tower
        self.max_new_tokens = max_new_tokens
        if seg_prompt_mode is None or isinstance(seg_prompt_mode, _DefaultMode):
            seg_prompt_mode = _DefaultMode(_trained_in(self.checkpoint) or "fuse")
        self.seg_prompt_mode = seg_prompt_mode
        self.always_describe = checked_flag("model.always_describe", always_describe)
        self._last: tuple[list[Any], Reading] | None = None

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
        corrected = isinstance(self.seg_prompt_mode, _DefaultMode)
        return (*self._identity()[:3], "fuse") if corrected else self._identity()

    def describe(self) -> dict[str, Any]:
        return {"vision_tower": self._tower_files.source, "seg_prompt_mode": str(self.seg_prompt_mode)}

    def notes(self) -> list[str]:
        trained = _trained_in(self.checkpoint)
        if trained is None and isinstance(self.seg_prompt_mode, _DefaultMode):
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
        return [files.source for files in (self._files, self._tower_files) if not files.is_here(*ENTRY_FILES)]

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
            text = self._prompt.decode(ids) if ids else None
            edits.append(Edit(logits.sigmoid().cpu().numpy(), probabilities, text))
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
            return find_checkpoint(str(self.vision_tower), self.runtime)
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
