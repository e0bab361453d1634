"""Replies with log-probabilities, for the loopback server to play."""

import math
import threading
import zlib

from doubles.judge_server import Raw


def listing(*tokens):
    """A reply of one token, with these (text, log-probability) pairs as the likeliest."""
    top = [{"token": text, "logprob": value, "bytes": None} for text, value in tokens]
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": tokens[0][0]},
        "finish_reason": "length",
        "logprobs": {"content": [{**top[0], "top_logprobs": top}]},
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 1}
    return Raw(200, {"model": "served-001", "choices": [choice], "usage": usage})


def says(probabilities):
    return listing(*((text, math.log(value)) for text, value in probabilities.items()))


def share_of_yes(image, question):
    """A share that follows from the pixels and the words."""
    return (zlib.crc32(image.convert("RGB").tobytes() + question.encode()) % 997 + 1) / 999


def by_checksum(call):
    share = share_of_yes(call.images[0], call.text)
    return says({"Yes": 0.6 * share, " yes": 0.2 * share, "No": 0.8 * (1 - share), "Maybe": 0.1})


def backed_by(checkpoint, **options):
    """Answer from a model's plain forward pass, as vLLM does."""
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(checkpoint, **options)
    network = transformers.AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=torch.float32)
    one_at_a_time = threading.Lock()

    def play(call):
        content = [part if part["type"] == "text" else {"type": "image"} for part in call.parts]
        with one_at_a_time, torch.inference_mode():
            text = processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            inputs = processor(text=[text], images=[call.images], return_tensors="pt")
            top = network(**inputs).logits[0, -1].log_softmax(-1).topk(call.body["top_logprobs"])
            return listing(
                *zip(map(processor.tokenizer.decode, top.indices), top.values.tolist(), strict=True)
            )

    return play
