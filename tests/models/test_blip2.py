"""BLIP-2 against the library's own processor and forward pass, one pair at a time."""

import pytest
import torch
import transformers

from vlbench import UserError
from vlbench.models.blip import Blip
from vlbench.models.blip2 import Blip2
from vlbench.models.common.built_in import probe_image

from doubles.families.blip2 import write
from doubles.tiny_matchers import MAX_TOKENS

TEXTS = [["a", "A red bus, and two dogs!", "no dog " * 30], [], ["a cat", "", "café 猫", "blue", "b", "c d"]]


@pytest.mark.parametrize("head", ["itm", "itc"])
@pytest.mark.parametrize(("placeholders", "side"), [(True, "right"), (True, "left"), (False, "left")])
@torch.no_grad()
def test_a_batch_scores_as_the_library_scores_each_pair(head, placeholders, side):
    write("tiny", placeholders, side)
    network = transformers.Blip2ForImageTextRetrieval.from_pretrained("tiny")
    processor = transformers.AutoProcessor.from_pretrained("tiny", backend="pil")
    processor.tokenizer.model_max_length = MAX_TOKENS

    def library(image, caption):
        inputs = processor(image, caption, truncation=True, return_tensors="pt")
        logits = network(**inputs, use_image_text_matching_head=head == "itm").logits_per_image[0]
        return float(logits.softmax(0)[1] if head == "itm" else logits[0])

    images = [probe_image(), probe_image(50, 50), probe_image(60, 90)]
    expected = [[library(image, text) for text in texts] for image, texts in zip(images, TEXTS, strict=True)]
    assert max(expected[2]) - min(expected[2]) > 1e-3
    for shortcuts in (True, False):
        model = Blip2("tiny", head=head, shortcuts=shortcuts)
        assert model.score(images, TEXTS) == [pytest.approx(row, abs=1e-5) for row in expected]
        assert model.score(images[2:], TEXTS[2:]) == [pytest.approx(expected[2], abs=1e-5)]
        assert model.score(images[:1], [TEXTS[0][:1]]) == [pytest.approx(expected[0][:1], abs=1e-5)]
        assert model.notes() == []


def test_the_head_decides_the_kind_of_score_and_the_fingerprint():
    write("tiny")
    matching, contrastive = Blip2("tiny"), Blip2("tiny", head="itc")
    assert (matching.score_kind, contrastive.score_kind) == ("probability", "cosine")
    assert matching.fingerprint != contrastive.fingerprint
    with pytest.raises(UserError, match="Use model=blip2 "):
        Blip("tiny").load()
