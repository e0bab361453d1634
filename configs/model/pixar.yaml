# PIXAR forgery detector, 7B by default (use precision=bf16 on a GPU)
_target_: vlbench.models.pixar.detector.Pixar
name: pixar
checkpoint: jiachengcui888/PIXAR-7B
vision_tower: null  # null takes the CLIP that the checkpoint names
max_new_tokens: 128
seg_prompt_mode: fuse  # or text_only, or seg_only, which the authors' scripts use for PIXAR-7B
