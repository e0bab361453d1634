# Winoground: the group score
task: itc
datasets:
  - Winoground
