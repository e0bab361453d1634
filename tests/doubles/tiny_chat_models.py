"""Seeded image-text-to-text checkpoints of a few kilobytes, one for each architecture."""

import tokenizers
import torch
import transformers as hf

_CONTROLS = [
    *("<pad>", "<bos>", "<|im_end|>", "<image>", "<fake_token_around_image>", "<end_of_utterance>"),
    *(
        "<global-img>",
        "<boi>",
        "<eoi>",
        "<|vision_start|>",
        "<|vision_end|>",
        "<|image_pad|>",
        "<|video_pad|>",
    ),
    *(f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)),
]
_ID = _CONTROLS.index
_WORDS = "yes no first second both neither Does this figure show a cat ... ..?"
_LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_VISION = {**_LAYERS, "image_size": 32, "patch_size": 8}
_SQUARE = {"height": 32, "width": 32}


def save_tiny_model(name, folder):
    config, processor = ARCHITECTURES[name]()
    torch.manual_seed(0)
    network = hf.AutoModelForImageTextToText.from_config(config)
    # The library's own initial values are too small for the image, or a position, to matter.
    for weight in network.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.15)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def _chat(image, **special):
    """A byte-level tokenizer that writes " 7" as two tokens, and a chat template."""
    pieces = tokenizers.pre_tokenizers
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer, core.decoder = (
        pieces.ByteLevel(add_prefix_space=False),
        tokenizers.decoders.ByteLevel(),
    )
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=_CONTROLS, initial_alphabet=pieces.ByteLevel.alphabet(), show_progress=False
    )
    words = [gap + form for word in _WORDS.split() for form in (word, word.title()) for gap in ("", " ")]
    core.train_from_iterator(words, trainer)
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", bos_token="<bos>", eos_token="<|im_end|>", **special
    )
    template = (
        "<bos>User:{% for part in messages[0].content %}"
        f"{{{{ part.text if part.type == 'text' else '{image}' }}}}"
        "{% endfor %}<|im_end|>Assistant:"
    )
    return {"tokenizer": tokenizer, "chat_template": template}


def _text(**more):
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    sizes = {"vocab_size": 512, "num_key_value_heads": 1, "head_dim": 16, "max_position_embeddings": 1024}
    return {**_LAYERS, **ids, **sizes, **more}


def _idefics(config_class):
    config = config_class(
        vision_config=_VISION, text_config=_text(), image_token_id=_ID("<image>"), pad_token_id=0
    )
    images = hf.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    return config, hf.Idefics3Processor(images, image_seq_len=4, **_chat("<image>"))


def _llava(config_class, processor_class, image_class, **tiles):
    config = config_class(
        vision_config=hf.CLIPVisionConfig(**_VISION),
        text_config=hf.LlamaConfig(**_text()),
        image_token_index=_ID("<image>"),
        **tiles,
    )
    return config, processor_class(
        image_class(size={"shortest_edge": 32}, crop_size=_SQUARE, **tiles),
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        **_chat("<image>"),
    )


def _gemma3():
    config = hf.Gemma3Config(
        vision_config=_VISION,
        # The window is shorter than the opening, so that the cache has dropped some of it.
        text_config=_text(sliding_window=8, layer_types=["sliding_attention", "full_attention"]),
        mm_tokens_per_image=4,
        boi_token_index=_ID("<boi>"),
        eoi_token_index=_ID("<eoi>"),
        image_token_index=_ID("<image>"),
    )
    special = {"boi_token": "<boi>", "eoi_token": "<eoi>", "image_token": "<image>"}
    chat = _chat("<boi>", extra_special_tokens=special)
    return config, hf.Gemma3Processor(hf.Gemma3ImageProcessor(size=_SQUARE), image_seq_length=4, **chat)


def _qwen(config_class, processor_class, **vision):
    config = config_class(
        vision_config={"depth": 2, "num_heads": 2, "hidden_size": 32, "patch_size": 14, **vision},
        text_config=_text(rope_parameters={"rope_type": "default", "mrope_section": [2, 3, 3]}),
        image_token_id=_ID("<|image_pad|>"),
        video_token_id=_ID("<|video_pad|>"),
        vision_start_token_id=_ID("<|vision_start|>"),
        vision_end_token_id=_ID("<|vision_end|>"),
    )
    return config, processor_class(
        hf.Qwen2VLImageProcessor(),
        video_processor=hf.Qwen2VLVideoProcessor(),
        **_chat("<|vision_start|><|image_pad|><|vision_end|>"),
    )


_MERGER = {"intermediate_size": 32, "out_hidden_size": 32}
ARCHITECTURES = {
    "idefics3": lambda: _idefics(hf.Idefics3Config),
    "smolvlm": lambda: _idefics(hf.SmolVLMConfig),
    "llava": lambda: _llava(hf.LlavaConfig, hf.LlavaProcessor, hf.CLIPImageProcessor),
    "llava_next": lambda: _llava(
        hf.LlavaNextConfig, hf.LlavaNextProcessor, hf.LlavaNextImageProcessor, image_grid_pinpoints=[[32, 64]]
    ),
    "gemma3": _gemma3,
    "qwen2_vl": lambda: _qwen(hf.Qwen2VLConfig, hf.Qwen2VLProcessor, embed_dim=32),
    "qwen2_5_vl": lambda: _qwen(hf.Qwen2_5_VLConfig, hf.Qwen2_5_VLProcessor, **_MERGER),
    "qwen3_vl": lambda: _qwen(hf.Qwen3VLConfig, hf.Qwen3VLProcessor, deepstack_visual_indexes=[0], **_MERGER),
}
