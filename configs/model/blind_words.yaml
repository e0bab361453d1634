# Blind baseline: learns from a benchmark's other rows which words are false. Needs no photos and no weights.
_target_: vlbench.models.blind_words.BlindWords
name: blind_words
word_pairs: false
