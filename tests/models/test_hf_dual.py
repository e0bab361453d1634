import json

import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from skimage import data

import vlbench

from doubles import runs

SIGLIP = "google/siglip-base-patch16-224"
CAPTIONS = ["a cat", "A cup of coffee on a saucer, with a spoon.", "café 猫", "word " * 100]
SMALL = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}


@pytest.mark.real_weights
def test_siglip_matches_the_reference_on_real_photos(shared, cli):
    reference = json.loads((shared / "reference/siglip_scores.json").read_text())
    names = ["Attribute_color_vg", "Relation_spatial_vg"]
    code, out, _ = cli(
        "-m",
        "model=siglip",
        "task=itc,itm",
        f"dataset={','.join(names)}",
        f"data_root={shared / 'data'}",
        "on_missing=skip",
        "report=false",
    )
    assert code == 0
    for name in names:
        expected, found = reference["datasets"][name], runs.records("siglip", "itc", name)
        assert [record["id"] for record in found] == [row["id"] for row in expected["rows"]]
        for side in ("pos", "neg"):
            cosines = [row[f"{side}_cosine"] for row in expected["rows"]]
            assert [record[f"{side}_score"] for record in found] == pytest.approx(cosines, abs=2e-3)
        result = runs.result("siglip", "itc", name)
        assert result["total_acc"] == pytest.approx(expected["itc_correct"] / expected["scored"])
        assert (result["counts"]["listed"], result["counts"]["scored"]) == (
            expected["listed"],
            expected["scored"],
        )
        assert runs.result("siglip", "itm", name)["number_of_data"] == 2 * expected["scored"]
    assert "73.0%" in out
    scale, bias = vlbench.load_model("siglip").own_sigmoid()
    assert (scale, bias) == pytest.approx((reference["logit_scale"], reference["logit_bias"]))


def save(kind, folder):
    torch.manual_seed(0)
    siglip = kind.startswith("Siglip")
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        SIGLIP if siglip else "google-bert/bert-base-uncased"
    )
    if kind == "Siglip2":
        pieces = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *"▁abcdefghijklmnopqrstuvwxyz"]
        tokenizer = transformers.Siglip2Tokenizer(
            {p: i for i, p in enumerate(pieces)}, [], padding_side="right"
        )
    text = SMALL | {"vocab_size": len(tokenizer), "max_position_embeddings": 64}
    if not siglip:
        text |= {"bos_token_id": 101, "eos_token_id": 102, "pad_token_id": 0}
    vision = SMALL | {"image_size": 32, "patch_size": 8}
    config = getattr(transformers, f"{kind}Config")(text_config=text, vision_config=vision)
    model = getattr(transformers, f"{kind}Model")(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
    square = {"height": 32, "width": 32}
    options = {
        "Siglip": {"size": square},
        "Siglip2": {"patch_size": 8, "max_num_patches": 16},
        "CLIP": {"size": {"shortest_edge": 32}, "crop_size": square},
    }
    processor = getattr(transformers, f"{kind}ImageProcessorPil")(**options[kind])
    for part in (model, tokenizer, processor):
        part.save_pretrained(folder)
    return model, tokenizer, processor


@pytest.mark.parametrize("kind", ["Siglip", "Siglip2", "CLIP"])
@torch.no_grad()
def test_a_batch_matches_the_library_one_item_at_a_time(kind, tmp_path):
    model, tokenizer, processor = save(kind, tmp_path)
    ours = vlbench.load_model("hf_dual", checkpoint=tmp_path)
    photos = [Image.fromarray(data.chelsea()), Image.fromarray(data.astronaut())]
    images = [
        model.get_image_features(**processor(photo, return_tensors="pt")).pooler_output for photo in photos
    ]
    torch.testing.assert_close(ours.encode_images(photos), torch.cat(images), atol=1e-5, rtol=1e-5)
    # SigLIP was trained with its padding in sight, however short the batch's captions are.
    ids = [
        tokenizer(c, padding="max_length", truncation=True, max_length=64, return_tensors="pt").input_ids
        for c in CAPTIONS
    ]
    texts = torch.cat([model.get_text_features(input_ids=row).pooler_output for row in ids])
    torch.testing.assert_close(ours.encode_texts(CAPTIONS), texts, atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(ours.encode_texts(CAPTIONS[:2]), texts[:2], atol=1e-5, rtol=1e-5)
    assert [tokens.truncated for tokens in ours.tokenize_texts(CAPTIONS)] == [False, False, False, True]
    assert (ours.own_sigmoid() is None) == (kind == "CLIP")


def test_an_incomplete_checkpoint_is_refused(tmp_path):
    save("CLIP", tmp_path)
    for file in tmp_path.glob("token*"):
        file.unlink()
    with pytest.raises(vlbench.UserError, match="tokenizer"):
        vlbench.load_model("hf_dual", checkpoint=tmp_path).load()
    tensors = load_file(tmp_path / "model.safetensors")
    del tensors["text_projection.weight"]
    save_file(tensors, tmp_path / "model.safetensors", metadata={"format": "pt"})
    with pytest.raises(vlbench.UserError, match=r"text_projection\.weight"):
        vlbench.load_model("hf_dual", checkpoint=tmp_path).load()


@torch.no_grad()
@pytest.mark.real_weights
def test_siglip2_matches_the_library_on_its_real_weights():
    ours, cat = vlbench.load_model("siglip2"), Image.fromarray(data.chelsea())
    captions = ["A photo of a CAT.", "a photo of a bus"]
    found = ours.encode_images([cat]), ours.encode_texts(captions)
    processor = transformers.AutoProcessor.from_pretrained(ours.checkpoint, backend="pil")
    lowered = [caption.lower() for caption in captions]
    inputs = processor(text=lowered, images=cat, padding="max_length", max_length=64, return_tensors="pt")
    output = transformers.AutoModel.from_pretrained(ours.checkpoint)(**inputs)
    images, texts = map(torch.nn.functional.normalize, found)
    torch.testing.assert_close((images, texts), (output.image_embeds, output.text_embeds), atol=1e-5, rtol=0)
    scale, bias = ours.own_sigmoid()
    logits = scale * images @ texts.T + bias
    torch.testing.assert_close(logits, output.logits_per_image, atol=1e-3, rtol=0)
    assert logits[0, 0] > logits[0, 1] + 5
    assert ours.notes() == []
