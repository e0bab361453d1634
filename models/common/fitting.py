"""Which built-in wrapper fits a checkpoint, so that one which was given another's can say so."""

from vlbench.errors import UserError
from vlbench.models.common.sentence_layout import SentenceLayout
from vlbench.weights import Checkpoint
from vlbench.weights.adapters import ADAPTER_CONFIG
from vlbench.weights.contents import MODULES, OPEN_CLIP_CONFIG

CONFIGS = ("config.json", ADAPTER_CONFIG, OPEN_CLIP_CONFIG, MODULES)
"""Every checkpoint that a built-in wrapper reads has one of these."""

_BY_ARCHITECTURE = {
    "BlipModel": "hf_dual",
    "BlipForImageTextRetrieval": "blip",
    "Blip2ForImageTextRetrieval": "blip2",
}
_DUAL_TYPES = (
    "clip", "siglip", "siglip2", "align", "altclip", "chinese_clip", "flava", "metaclip_2", "vision-text-dual-encoder",
)  # fmt: skip
_BY_TYPE = {"vilt": "vilt", "bridgetower": "bridgetower", **dict.fromkeys(_DUAL_TYPES, "hf_dual")}
# They all read a generative network. One that is named for its language part may still see images.
_GENERATIVE = {"hf_generative", "blind_lm", "hf_embedder"}
# Only their names tell these embedders from the chat models that they were tuned from.
_EMBEDDERS = ("royokong/e5-v", "vlm2vec/", "tiger-lab/vlm2vec")


def fitting_wrapper(checkpoint: Checkpoint) -> str | None:
    """Return the wrapper of the checkpoint's network, or None if its config does not say."""
    config = checkpoint.settings("config.json")
    if "model_type" not in config:
        return "clip" if checkpoint.has(OPEN_CLIP_CONFIG) else None
    architecture = _architecture(checkpoint)
    if config["model_type"] in ("blip", "blip-2"):
        return _BY_ARCHITECTURE.get(architecture)
    if config["model_type"] in _BY_TYPE:
        return _BY_TYPE[config["model_type"]]
    if "vision_config" in config and architecture.endswith(("ForConditionalGeneration", "ForCausalLM")):
        return "hf_generative"
    return "blind_lm" if architecture.endswith(("ForCausalLM", "LMHeadModel")) else None


def refuse_misfit(checkpoint: Checkpoint, wrapper: str) -> None:
    """Raise if the checkpoint is plainly not for `wrapper`."""
    fitting = fitting_wrapper(checkpoint)
    # hf_embedder compares the modules with its own pooling.
    if wrapper != "hf_embedder" and _needs_its_modules(checkpoint, fitting):
        fitting, kind = "sentence_transformers", "a sentence-transformers model"
    elif wrapper in ("hf_generative", "blind_lm") and fitting in (None, *_GENERATIVE) and _embeds(checkpoint):
        fitting, kind = "hf_embedder", "an embedder"
    elif fitting in (None, wrapper) or {fitting, wrapper} <= _GENERATIVE:
        return
    elif fitting == "clip":
        kind = "an open_clip model"
    else:
        kind = f"a {checkpoint.settings('config.json')['model_type']} model"
    option = "pretrained" if fitting == "clip" else "checkpoint"
    advice = f"Use model={fitting} model.{option}={checkpoint.source}"
    if wrapper == "hf_generative" and fitting == "sentence_transformers":
        advice += " (or model=hf_embedder, for an embedder that pools its last token)"
    if wrapper == "hf_dual" and fitting == "hf_generative":
        advice += " (or model=hf_embedder, if it was tuned as an embedder)"
    raise UserError(f"{checkpoint.source} is {kind}, which model={wrapper} does not read. {advice}")


def _architecture(checkpoint: Checkpoint) -> str:
    return str((checkpoint.settings("config.json").get("architectures") or [""])[0])


def _needs_its_modules(checkpoint: Checkpoint, fitting: str | None) -> bool:
    """Return True if the checkpoint is of sentence-transformers, unless it adds nothing to a dual encoder."""
    if not checkpoint.has(MODULES):
        return False
    if fitting not in ("hf_dual", "clip"):
        return True
    layout = SentenceLayout(checkpoint)
    has_prompt = any((layout.config.get("prompts") or {}).values())
    is_bare = all(module.kind in ("Transformer", "CLIPModel", "Normalize") for module in layout.modules)
    return not is_bare or has_prompt or bool(layout.config.get("truncate_dim"))


def _embeds(checkpoint: Checkpoint) -> bool:
    """Return True if a generative network was saved as an embedder. A tied head would load, and mean nothing."""
    if checkpoint.revision is not None and checkpoint.source.lower().startswith(_EMBEDDERS):
        return True
    if checkpoint.settings(ADAPTER_CONFIG).get("task_type") == "FEATURE_EXTRACTION":
        return True
    architecture = _architecture(checkpoint)
    is_headless = architecture.endswith("Model") and not architecture.endswith(("LMHeadModel", "ChatModel"))
    return "vision_config" in checkpoint.settings("config.json") and (is_headless or "Embed" in architecture)
