# Training-free forgery baseline: regions whose noise level differs from the rest of the image
_target_: vlbench.models.noise.Noise
name: noise
