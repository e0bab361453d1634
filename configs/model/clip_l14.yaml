# OpenAI's CLIP ViT-L/14.
defaults: [clip, _self_]
name: clip_l14
default_arch: ViT-L-14-quickgelu
