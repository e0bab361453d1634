# OpenCLIP ViT-B/32, trained on LAION-2B.
defaults: [clip, _self_]
name: clip_laion
default_arch: ViT-B-32
pretrained: laion2b_s34b_b79k
