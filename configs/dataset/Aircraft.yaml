# FGVC-Aircraft: 100 variants (task=classification)
defaults: [base/classification@_here_, _self_]
name: Aircraft
hub: clip-benchmark/wds_fgvc_aircraft
images: 3333
balanced: true
