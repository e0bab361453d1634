# ImageNet-R: art, toys and other renditions of 200 classes (task=classification)
defaults: [base/classification@_here_, _self_]
name: ImageNet-R
hub: clip-benchmark/wds_imagenet-r
images: 30000
