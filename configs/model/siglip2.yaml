# Google's SigLIP 2, base size, 224 pixels.
defaults: [hf_dual, _self_]
name: siglip2
checkpoint: google/siglip2-base-patch16-224
