# CREPE's productivity sets: captions of growing complexity against several false ones
task: itc
method: Average is the unweighted mean of the three sets.
datasets:
  - CREPE_atom
  - CREPE_swap
  - CREPE_negate
