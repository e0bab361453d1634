# COLA, multi-object: the image score
task: itc
datasets:
  - COLA
