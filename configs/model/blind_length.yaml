# Blind baseline: the shorter caption wins. Needs no photos and no weights.
_target_: vlbench.models.blind_length.BlindLength
name: blind_length
