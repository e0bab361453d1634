"""BLIP's image-text matching head (Li et al., 2022)."""

from collections import Counter

import torch
from torch import Tensor

from vlbench.errors import UserError
from vlbench.interfaces.model import Tokens
from vlbench.models.hf_matching import MatchingModel, Pairs
from vlbench.models.pair_scores import head_logits, match_probabilities


class Blip(MatchingModel):
    """`enc_token` starts a caption with [ENC], as in training, where transformers' processor has [CLS]."""

    architecture = "BlipForImageTextRetrieval"
    harmless = ("*.position_ids", "vision_proj.*", "text_proj.*")
    pairs_per_image = 32

    def __init__(self, checkpoint: str, revision: str | None = None, enc_token: bool = False) -> None:
        super().__init__(checkpoint, revision)
        if not isinstance(enc_token, bool):
            raise UserError(f"model.enc_token is {enc_token!r}. Give true or false.")
        self.enc_token = enc_token
        self.score_formula = f"softmax(itm_head(image, {'[ENC]' if enc_token else '[CLS]'} caption))[1]"

    def tokenize_texts(self, texts: list[str]) -> list[Tokens]:
        tokens = super().tokenize_texts(texts)
        if not self.enc_token:
            return tokens
        # The authors append [DEC] and [ENC] to BERT's vocabulary. The hub's tokenizer may lack both.
        enc = self._tokenizer.vocab_size + 1
        if self._config.text_config.vocab_size != enc + 1:
            raise UserError(f"{self.checkpoint} has no embedding for [ENC]. Set model.enc_token=false.")
        return [Tokens((enc, *caption.ids[1:]), caption.truncated) for caption in tokens]

    def _max_tokens(self) -> int:
        return int(self._config.text_config.max_position_embeddings)

    def _encode(self, pixels: list[Tensor]) -> Tensor:
        states: Tensor = self._network.vision_model(pixel_values=torch.stack(pixels)).last_hidden_state
        return states

    def _score_pairs(self, encoded: Tensor, pairs: Pairs) -> list[float]:
        text = self._network.text_encoder
        hidden = text.embeddings(input_ids=pairs.ids)
        bias = pairs.attention_bias(hidden.dtype)
        counts = Counter(pairs.owners)
        for layer in text.encoder.layer:
            hidden = layer.attention(hidden, attention_mask=bias)[0]
            # Tokens attend to an image independently, so its captions, put end to end, share keys and values.
            fused = [
                layer.crossattention(group.flatten(0, 1)[None], encoder_hidden_states=encoded[owner, None])[0]
                for owner, group in zip(counts, hidden.split(list(counts.values())), strict=True)
            ]
            hidden = layer.feed_forward_chunk(torch.cat(fused, dim=1).view_as(hidden))
        return match_probabilities(head_logits(self._network.itm_head, hidden[:, 0]))
