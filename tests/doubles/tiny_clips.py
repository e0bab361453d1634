"""Small open_clip architectures with seeded weights."""

import json
import tempfile
from pathlib import Path

import open_clip
import torch

_VISION = {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 8, "layers": 2}
_TEXT = {"context_length": 77, "vocab_size": 49408, "width": 24, "heads": 3, "layers": 2}
VARIANTS = {
    "tiny": {},
    "tiny-quickgelu": {"quick_gelu": True},
    "tiny-custom": {
        "custom_text": True,
        "text_cfg": {"proj_bias": True, "act_kwargs": {"approximate": "tanh"}},
    },
    "tiny-one-layer": {
        "vision_cfg": {"layers": 1, "no_ln_pre": True, "final_ln_after_pool": True},
        "text_cfg": {"layers": 1},
    },
    "tiny-bidirectional": {"vision_cfg": {"pool_type": "avg"}, "text_cfg": {"no_causal_mask": True}},
    "tiny-last": {"vision_cfg": {"attentional_pool": True}, "text_cfg": {"pool_type": "last"}},
    "tiny-scaled": {"vision_cfg": {"ls_init_value": 0.3}, "text_cfg": {"ls_init_value": 0.3}},
    "tiny-resnet": {
        "vision_cfg": {"layers": [1, 1, 1, 1], "width": 8, "patch_size": None},
        "text_cfg": {"qk_norm": True},
    },
}


def config_of(arch):
    changes = VARIANTS[arch]
    return changes | {
        "embed_dim": 16,
        "vision_cfg": _VISION | changes.get("vision_cfg", {}),
        "text_cfg": _TEXT | changes.get("text_cfg", {}),
    }


def save_clip(arch, path, seed=0):
    """Registers `arch` with open_clip, saves its weights, and returns the model and its preprocessing."""
    if arch in VARIANTS and arch not in open_clip.list_models():
        file = Path(tempfile.mkdtemp(), f"{arch}.json")
        file.write_text(json.dumps(config_of(arch)))
        open_clip.add_model_config(file)
    torch.manual_seed(seed)
    model, _, preprocess = open_clip.create_model_and_transforms(arch)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:  # Biases start at 0 and norms at 1, which would hide one left out.
                parameter.add_(0.05 * torch.randn_like(parameter))
    torch.save(model.state_dict(), path)
    return model.eval(), preprocess
