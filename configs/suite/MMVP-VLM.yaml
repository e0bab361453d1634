# MMVP-VLM: the image score, as a mean over its nine types
task: itc
datasets:
  - MMVP_VLM
