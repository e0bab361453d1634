# EuroSAT: satellite images of 10 kinds of land (task=classification)
defaults: [base/classification@_here_, _self_]
name: EuroSAT
hub: clip-benchmark/wds_vtab-eurosat
images: 5400
