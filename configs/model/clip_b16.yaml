# OpenAI's CLIP ViT-B/16.
defaults: [clip, _self_]
name: clip_b16
default_arch: ViT-B-16-quickgelu
