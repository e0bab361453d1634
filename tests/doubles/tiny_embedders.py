"""Seeded embedders of a few kilobytes, in the file layouts of the published ones."""

import json
import re
from pathlib import Path

import tokenizers
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from doubles.tiny_chat_models import ARCHITECTURES

QWEN_CHAT = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
)
_QWEN_CONTROLS = ["<|im_start|>", "<|endoftext|>"]


def edit_json(file, **values):
    """Set keys of a JSON file. None removes one."""
    content = json.loads(Path(file).read_text(encoding="utf-8")) | values
    kept = {key: value for key, value in content.items() if values.get(key, 0) is not None}
    Path(file).write_text(json.dumps(kept), encoding="utf-8")


def rename_tensors(file, renamed):
    """Give each tensor of a file the name `renamed(name)`, or drop it if that is None."""
    state = {renamed(name): tensor.clone() for name, tensor in load_file(file).items() if renamed(name)}
    save_file(state, file, {"format": "pt"})


def save_qwen3(folder):
    """Qwen3-VL-Embedding has patches of 16 pixels, no head, and a tokenizer that ends each prompt."""
    config, processor = ARCHITECTURES["qwen3_vl"]()
    config.vision_config.patch_size = processor.image_processor.patch_size = 16
    processor.chat_template = QWEN_CHAT
    _add_controls(processor.tokenizer, _QWEN_CONTROLS, "$A <|endoftext|>")
    _save(folder, config, processor)
    rename_tensors(folder / "model.safetensors", lambda name: None if "lm_head" in name else name)
    return folder


def save_qwen2(folder):
    """Qwen2-VL states its pixel limits by their older names, which take precedence over `size`."""
    config, processor = ARCHITECTURES["qwen2_vl"]()
    _add_controls(processor.tokenizer, _QWEN_CONTROLS)
    _save(folder, config, processor)
    edit_json(folder / "preprocessor_config.json", size=None, min_pixels=3136, max_pixels=12845056)
    return folder


def save_gme(folder):
    """GME has no head, and a config that points to code of its own, which must never run."""
    save_qwen2(folder)
    rename_tensors(
        folder / "model.safetensors", lambda name: None if "lm_head" in name else _before_4_52(name)
    )
    edit_json(folder / "config.json", auto_map={"AutoModel": "own.Gme", "AutoConfig": "own.GmeConfig"})
    (folder / "own.py").write_text("raise SystemExit('The remote code ran.')")
    return folder


def save_e5_v(folder):
    """E5-V has Llama 3's control tokens, no chat template, and no patch size in its processor."""
    config, processor = ARCHITECTURES["llava_next"]()
    processor.chat_template = None
    _add_controls(processor.tokenizer, ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"], "<bos> $A")
    return _save(folder, config, processor)


def save_vlm2vec(folder):
    """VLM2Vec V2 is a DoRA adapter, under the names that its layers had before transformers 4.52.

    The adapter is in `folder / "adapter"`. `folder / "merged"` is the same model, merged by PEFT before saving.
    """
    import peft

    base = save_qwen2(folder / "base")
    lora = peft.LoraConfig(
        r=2, target_modules=["q_proj", "v_proj", "down_proj"], use_dora=True, init_lora_weights=False
    )
    network = peft.get_peft_model(hf.AutoModelForImageTextToText.from_pretrained(base), lora)
    network.save_pretrained(folder / "adapter")
    rename_tensors(
        folder / "adapter/adapter_model.safetensors",
        lambda name: "base_model.model." + _before_4_52(name.removeprefix("base_model.model.")),
    )
    network.merge_and_unload().save_pretrained(folder / "merged")
    return folder / "adapter"


def save_sentence_embedder(folder):
    """An embedder of images and text with prompts and a Dense head, as sentence-transformers saves it."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    modules = [Transformer(str(save_qwen3(folder / "plain"))), Pooling(32, "lasttoken"), Dense(32, 8)]
    prompts = {"default": "Represent the user's input.", "query": "Find the photo."}
    network = SentenceTransformer(modules=modules, prompts=prompts, default_prompt_name="default")
    network.save(str(folder / "model"), create_model_card=False)
    return folder / "model"


def save_sentence_reranker(folder):
    """A reranker as Qwen3-VL-Reranker is one: the logit of "yes" less that of "no"."""
    from sentence_transformers import CrossEncoder
    from sentence_transformers.cross_encoder.modules import LogitScore, Transformer

    config, processor = ARCHITECTURES["qwen3_vl"]()
    processor.chat_template = QWEN_CHAT
    _add_controls(processor.tokenizer, _QWEN_CONTROLS)
    first = Transformer(str(_save(folder / "plain", config, processor)), transformer_task="any-to-any")
    answers = LogitScore(*processor.tokenizer.convert_tokens_to_ids(["yes", "no"]))
    CrossEncoder(modules=[first, answers]).save(str(folder / "model"), create_model_card=False)
    return folder / "model"


def _before_4_52(name):
    return re.sub(r"^model\.visual\.", "visual.", re.sub(r"^model\.language_model\.", "model.", name))


def _add_controls(tokenizer, controls, around=None):
    tokenizer.add_tokens(controls, special_tokens=True)
    if around:
        added = [(word, tokenizer.convert_tokens_to_ids(word)) for word in around.split() if word != "$A"]
        tokenizer.backend_tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            around, special_tokens=added
        )


def _save(folder, config, processor):
    """Save as transformers 4 did, with the image processor in a file of its own."""
    config.text_config.max_position_embeddings = 8192
    torch.manual_seed(0)
    network = hf.AutoModelForImageTextToText.from_config(config)
    for weight in network.parameters():
        if weight.ndim > 1:  # The library's own values are too small for a position to matter.
            torch.nn.init.normal_(weight, std=0.15)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    (folder / "processor_config.json").unlink()
    processor.image_processor.save_pretrained(folder)
    return folder
