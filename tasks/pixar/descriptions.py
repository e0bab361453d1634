"""The descriptions of edits: the authors' generated_texts.json, and their similarity to the truth."""

from collections.abc import Iterable, Iterator
from itertools import islice

from vlbench.engine.devices import resolve_device
from vlbench.interfaces.detector import LABELS
from vlbench.interfaces.model import Runtime
from vlbench.interfaces.task import Json, Record
from vlbench.weights import Checkpoint

_MAX_TOKENS = 128
_PAIRS_PER_BATCH = 32


def generated_texts(records: Iterable[Record]) -> Iterator[Json]:
    for record in records:
        predicted = record["predicted_label"]
        yield {
            "image_path": record["img_path"],
            "generated_text": record["description"] or "",
            "gt_text_description": record.get("true_description", ""),
            "ground_truth_label": LABELS.index(record["label"]),
            "predicted_class": None if predicted is None else LABELS.index(predicted),
            "predicted_label": "fully synthetic" if predicted == "full_synthetic" else predicted,
        }


def similarities(records: Iterable[Record], checkpoint: Checkpoint, runtime: Runtime) -> dict[str, float]:
    """By id, the cosine of each tampered image's two descriptions, mean-pooled. An empty one scores 0."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    device = resolve_device(runtime.device)
    tokenizer = checkpoint.part(AutoTokenizer)
    # The measure must not move with the precision of the model that it measures.
    network = checkpoint.network(AutoModel, Runtime(device), ["*position_ids", "pooler.*"])

    @torch.no_grad()
    def embed(texts: list[str]) -> torch.Tensor:
        tokens = tokenizer(texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        states = network(**tokens.to(device)).last_hidden_state
        return torch.nn.functional.normalize((states * tokens["attention_mask"][..., None]).sum(dim=1))

    scores = {}
    tampered = (record for record in records if record["label"] == "tampered")
    while batch := list(islice(tampered, _PAIRS_PER_BATCH)):
        given, true = (
            [_cleaned(record[key]) for record in batch] for key in ("description", "true_description")
        )
        cosines = (embed(given) * embed(true)).sum(dim=1).tolist()
        for record, text, cosine in zip(batch, given, cosines, strict=True):
            scores[record["id"]] = cosine if text else 0.0
    return scores


def _cleaned(text: str | None) -> str:
    # A lone surrogate, which JSON allows, would stop the tokenizer.
    return (text or "").replace("</s>", "").encode(errors="replace").decode().strip()
