# FLAVA: the cosine of its contrastive embeddings.
defaults: [hf_dual, _self_]
name: flava
checkpoint: facebook/flava-full
