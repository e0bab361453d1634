"""The models of open_clip."""

import json
from functools import partial

import open_clip
import torch
from safetensors.torch import save_file

from vlbench.models.clip import Clip

from doubles import tiny_clips
from doubles.families import tiny, version_case
from doubles.outputs import scores, seeded
from doubles.tiny_clips import save_clip


def write(arch, folder):
    config = tiny_clips.config_of(arch) if arch in tiny_clips.VARIANTS else open_clip.get_model_config(arch)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return {"pretrained": folder, "arch": None}


for _arch in ("tiny-quickgelu", "tiny-resnet"):
    tiny(f"clip {_arch}")(partial(write, _arch))


@version_case(Clip)
def clip(request):
    found = []
    for arch in ("tiny", "tiny-quickgelu", "tiny-custom"):
        network, _ = save_clip(arch, "unused.pt")
        torch.save(
            {name: seeded(name, tensor) for name, tensor in network.state_dict().items()}, f"{arch}.pt"
        )
        found.append(scores(Clip(arch, f"{arch}.pt")))
    return found
