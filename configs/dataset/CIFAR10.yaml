# CIFAR-10: tiny photos in 10 classes (task=classification)
defaults: [base/classification@_here_, _self_]
name: CIFAR10
hub: clip-benchmark/wds_vtab-cifar10
images: 10000
