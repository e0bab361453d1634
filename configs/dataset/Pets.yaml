# Oxford-IIIT Pets: 37 breeds (task=classification)
defaults: [base/classification@_here_, _self_]
name: Pets
hub: clip-benchmark/wds_vtab-pets
images: 3669
balanced: true
