# ImageNetV2: new photos of ImageNet's 1,000 classes (task=classification)
defaults: [base/classification@_here_, _self_]
name: ImageNetV2
hub: clip-benchmark/wds_imagenetv2
images: 10000
