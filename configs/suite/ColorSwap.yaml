# ColorSwap: the group score
task: itc
datasets:
  - ColorSwap
