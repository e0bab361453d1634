# What'sUp: spatial relations, in staged photos and in COCO's and GQA's
task: itc
method: Average is the unweighted mean of the three, each of which is the mean of its two subsets.
datasets:
  - {name: staged, datasets: [WhatsUp_A, WhatsUp_B]}
  - {name: COCO, datasets: [WhatsUp_COCO_one, WhatsUp_COCO_two]}
  - {name: GQA, datasets: [WhatsUp_GQA_one, WhatsUp_GQA_two]}
