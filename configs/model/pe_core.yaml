# Meta's Perception Encoder, PE-Core B/16. It reads 30 tokens of a caption.
defaults: [clip, _self_]
name: pe_core
default_arch: PE-Core-B-16
pretrained: meta
