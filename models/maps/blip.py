"""The map of BLIP's matching head."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from vlbench.explaining.gradients import Prepare
from vlbench.interfaces.heatmap import Heatmap, Margin
from vlbench.models.common.pair_scores import head_logits
from vlbench.models.maps.cross_attention import cross_attention_map


def matching_map(
    network: Any, prepare: Prepare, ids: Sequence[Sequence[int]], image: Image, margin: Margin
) -> Heatmap | None:
    text = network.text_encoder

    def logits_of(pixels: Tensor) -> Tensor:
        patches = network.vision_model(pixel_values=pixels).last_hidden_state
        captions = (torch.tensor([caption], device=pixels.device) for caption in ids)
        fused = [text(input_ids=caption, encoder_hidden_states=patches)[0][:, 0] for caption in captions]
        return head_logits(network.itm_head, torch.cat(fused))

    # The eighth layer of twelve, as in the maps of LAVIS, the library of BLIP's authors.
    layer = text.encoder.layer[max(0, 2 * len(text.encoder.layer) // 3 - 1)]
    patch = (network.config.vision_config.patch_size,) * 2
    return cross_attention_map(logits_of, layer.crossattention.self.value, patch, prepare, image, margin)
