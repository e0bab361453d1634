# Google's SigLIP, base size, 224 pixels.
defaults: [hf_dual, _self_]
name: siglip
checkpoint: google/siglip-base-patch16-224
