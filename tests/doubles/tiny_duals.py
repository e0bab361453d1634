"""Tiny seeded transformers dual encoders, and adapters for any network."""

import peft
import torch
import transformers

from doubles.tiny_matchers import MAX_TOKENS, PIECES, bert_tokenizer

_SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


def save_dual(folder, kind="Siglip", seed=0):
    torch.manual_seed(seed)
    text = _SMALL | {"vocab_size": len(PIECES), "max_position_embeddings": MAX_TOKENS, "eos_token_id": 3}
    vision = _SMALL | {"image_size": 32, "patch_size": 16}
    config = getattr(transformers, f"{kind}Config")(text_config=text, vision_config=vision)
    model = getattr(transformers, f"{kind}Model")(config).eval()
    square = {"height": 32, "width": 32}
    sizes = {"size": square} if kind == "Siglip" else {"size": {"shortest_edge": 32}, "crop_size": square}
    for part in (model, getattr(transformers, f"{kind}ImageProcessorPil")(**sizes), bert_tokenizer()):
        part.save_pretrained(folder)
    return model


def with_lora(network, targets, **options):
    """The adapter starts at random, not at zero, so that leaving it out shows."""
    torch.manual_seed(1)
    config = peft.LoraConfig(r=2, lora_alpha=6, target_modules=targets, init_lora_weights=False, **options)
    return peft.get_peft_model(network, config).eval()
