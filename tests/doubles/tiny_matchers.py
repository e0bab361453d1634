"""Tiny seeded BLIP, ViLT and BridgeTower checkpoints, saved by transformers with their processors."""

import string

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

LETTERS = string.ascii_lowercase
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *(f"##{letter}" for letter in LETTERS)]
BYTES = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
MAX_TOKENS = 40
SMALL = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 32, "num_hidden_layers": 3}


def bert_tokenizer(padding_side="right"):
    return transformers.BertTokenizer(
        {piece: index for index, piece in enumerate(PIECES)}, padding_side=padding_side
    )


def blip():
    config = transformers.BlipConfig(
        text_config={**SMALL, "vocab_size": len(PIECES) + 2, "max_position_embeddings": MAX_TOKENS},
        vision_config={**SMALL, "image_size": 48, "patch_size": 16},
    )
    images = transformers.BlipImageProcessorPil(size={"height": 48, "width": 48})
    return transformers.BlipForImageTextRetrieval(config), transformers.BlipProcessor(
        images, bert_tokenizer()
    )


def vilt(**options):
    config = transformers.ViltConfig(
        **SMALL, vocab_size=len(PIECES), max_position_embeddings=MAX_TOKENS, image_size=96, **options
    )
    images = transformers.ViltImageProcessorPil(size={"shortest_edge": 96})
    processor = transformers.ViltProcessor(images, bert_tokenizer())
    return transformers.ViltForImageAndTextRetrieval(config), processor


def bridgetower(**options):
    config = transformers.BridgeTowerConfig(
        text_config={
            **SMALL,
            "num_hidden_layers": 4,
            "vocab_size": len(BYTES),
            "max_position_embeddings": MAX_TOKENS + 2,
        },
        vision_config={"hidden_size": 64, "num_hidden_layers": 4, "image_size": 64},
        hidden_size=64,
        num_hidden_layers=3,
        **options,
    )
    edge = {"shortest_edge": 64}
    processor = transformers.BridgeTowerProcessor(
        transformers.BridgeTowerImageProcessorPil(size=edge, crop_size=edge),
        transformers.RobertaTokenizer({piece: index for index, piece in enumerate(BYTES)}, []),
    )
    return transformers.BridgeTowerForImageAndTextRetrieval(config), processor


def save_tiny(name, folder, **options):
    network, processor = {"blip": blip, "vilt": vilt, "bridgetower": bridgetower}[name](**options)
    # The library's own initial values are so small, or zero, that a wrong wrapper would agree with it.
    generator = torch.Generator().manual_seed(0)
    for key, tensor in network.named_parameters():
        noise = torch.randn(tensor.shape, generator=generator)
        if tensor.ndim > 1:
            tensor.data = noise / tensor[0].numel() ** 0.5
        else:
            tensor.data = 0.1 * noise + key.endswith("weight")
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
