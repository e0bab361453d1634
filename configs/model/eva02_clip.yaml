# BAAI's EVA02-CLIP B/16.
defaults: [clip, _self_]
name: eva02_clip
default_arch: EVA02-B-16
pretrained: merged2b_s8b_b131k
