# Meta's multilingual MetaCLIP 2, ViT-H/14, 224 pixels.
defaults: [hf_dual, _self_]
name: metaclip2
checkpoint: facebook/metaclip-2-worldwide-huge-quickgelu
