# ViLT B/32, fine-tuned on COCO: the retrieval head's logit.
_target_: vlbench.models.vilt.Vilt
name: vilt
checkpoint: dandelin/vilt-b32-finetuned-coco
revision: null
base: null
shortcuts: true
