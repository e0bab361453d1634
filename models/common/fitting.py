"""Which built-in wrapper fits a checkpoint, so that one which was given another's can say so."""

from vlbench.errors import UserError
from vlbench.weights import Checkpoint
from vlbench.weights.adapters import ADAPTER_CONFIG
from vlbench.weights.contents import OPEN_CLIP_CONFIG

CONFIGS = ("config.json", ADAPTER_CONFIG, OPEN_CLIP_CONFIG)
"""Every checkpoint that a built-in wrapper reads has one of these."""

_BLIPS = {"BlipModel": "hf_dual", "BlipForImageTextRetrieval": "blip"}
_BY_TYPE = {
    "vilt": "vilt",
    "bridgetower": "bridgetower",
    **dict.fromkeys(("clip", "siglip", "siglip2", "align", "altclip", "chinese_clip"), "hf_dual"),
    "vision-text-dual-encoder": "hf_dual",
}


def fitting_wrapper(checkpoint: Checkpoint) -> str | None:
    config = checkpoint.settings("config.json")
    if "model_type" not in config:
        return "clip" if checkpoint.has(OPEN_CLIP_CONFIG) else None
    architecture = str((config.get("architectures") or [""])[0])
    if config["model_type"] == "blip":
        return _BLIPS.get(architecture)
    if config["model_type"] in _BY_TYPE:
        return _BY_TYPE[config["model_type"]]
    if "vision_config" in config and architecture.endswith(("ForConditionalGeneration", "ForCausalLM")):
        return "hf_generative"
    return "blind_lm" if architecture.endswith(("ForCausalLM", "LMHeadModel")) else None


def refuse_misfit(checkpoint: Checkpoint, wrapper: str) -> None:
    """Raise if the checkpoint is plainly not for `wrapper`."""
    fitting = fitting_wrapper(checkpoint)
    # A chat model can be scored blind, and one that is named for its language part may still see images.
    if fitting in (None, wrapper) or {fitting, wrapper} == {"hf_generative", "blind_lm"}:
        return
    kind = "an open_clip" if fitting == "clip" else f"a {checkpoint.settings('config.json')['model_type']}"
    option = "pretrained" if fitting == "clip" else "checkpoint"
    raise UserError(
        f"{checkpoint.source} is {kind} model, which model={wrapper} does not read. "
        f"Use model={fitting} model.{option}={checkpoint.source}"
    )
