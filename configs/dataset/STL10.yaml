# STL-10: small photos in 10 classes (task=classification)
defaults: [base/classification@_here_, _self_]
name: STL10
hub: clip-benchmark/wds_stl10
images: 8000
