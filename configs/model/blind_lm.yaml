# Blind baseline: the caption that a small language model finds likelier. Needs no photos.
_target_: vlbench.models.blind_lm.BlindLanguageModel
name: blind_lm
checkpoint: distilbert/distilgpt2
revision: null
base: null
