"""The presets with a timm tower, against open_clip's own preprocessing, tokenizer and forward pass."""

import json
from pathlib import Path

import open_clip
import pytest
import torch
from PIL import Image
from skimage import data

import vlbench
from vlbench.models.clip import source

CAPTIONS = ["a cat", "a cup of coffee on a red saucer, beside a spoon", "word " * 100]


@pytest.mark.parametrize(
    ("preset", "arch", "tag"),
    [("pe_core", "PE-Core-B-16", "meta"), ("eva02_clip", "EVA02-B-16", "merged2b_s8b_b131k")],
)
def test_a_preset_matches_open_clip(preset, arch, tag, monkeypatch):
    """The image tower is whole. The text tower, which is CLIP's, is made small."""
    config = open_clip.get_model_config(arch)
    config["text_cfg"] |= {"layers": 2, "width": 64, "heads": 2}
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, arch, config)
    Path("small.json").write_text(json.dumps(config))
    read = source.read_architecture
    monkeypatch.setattr(source, "read_architecture", lambda name: read(name.replace(arch, "small.json")))

    torch.manual_seed(0)
    model = open_clip.create_model(arch)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter.add_(0.05 * torch.randn_like(parameter))
    torch.save(model.state_dict(), "published.pt")
    for module in (open_clip, open_clip.factory):
        monkeypatch.setattr(module, "download_pretrained", lambda config, **_: "published.pt")
    model, preprocess = open_clip.create_model_from_pretrained(arch, tag)
    photos = [Image.fromarray(data.chelsea()), Image.fromarray(data.coffee()).resize((131, 390))]
    pixels = torch.stack([preprocess(photo) for photo in photos])
    with torch.no_grad():
        images = model.eval().encode_image(pixels)
        texts = model.encode_text(open_clip.get_tokenizer(arch)(CAPTIONS))

    ours = vlbench.load_model(preset)
    pairs = [
        (torch.stack([ours.prepare_image(photo) for photo in photos]), pixels),
        (ours.encode_images(photos), images),
        (ours.encode_images(photos[1:]), images[1:]),
        (ours.encode_texts(CAPTIONS), texts),
        (torch.cat([ours.encode_texts([caption]) for caption in CAPTIONS]), texts),
    ]
    for found, expected in pairs:
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)
    assert ours.describe()["arch"] == arch and ours.notes() == []
    Path("published.pt").unlink()
