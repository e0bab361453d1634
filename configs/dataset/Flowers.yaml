# Oxford Flowers: 102 kinds (task=classification)
defaults: [base/classification@_here_, _self_]
name: Flowers
hub: clip-benchmark/wds_vtab-flowers
images: 6149
balanced: true
