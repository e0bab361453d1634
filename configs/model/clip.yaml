# OpenAI's CLIP ViT-B/32, or any open_clip model by arch and pretrained (a tag, a hub name or a file).
_target_: vlbench.models.clip.Clip
name: clip
arch: null
default_arch: ViT-B-32-quickgelu
pretrained: openai
tuned_from: null
adapter: null
weights_key: null
shortcuts: true
