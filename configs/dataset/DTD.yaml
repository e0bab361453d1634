# Describable Textures: 47 classes (task=classification)
defaults: [base/classification@_here_, _self_]
name: DTD
hub: clip-benchmark/wds_vtab-dtd
images: 1880
