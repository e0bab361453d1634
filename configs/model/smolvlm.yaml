# SmolVLM-256M-Instruct: scores captions by the probability of "yes", and is a weak local judge.
defaults: [hf_generative, _self_]
name: smolvlm
checkpoint: HuggingFaceTB/SmolVLM-256M-Instruct
processor:
  do_image_splitting: false
