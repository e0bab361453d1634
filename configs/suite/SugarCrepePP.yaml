# SugarCrepe++: two true captions against a false one
task: itc
method: Average is the unweighted mean of the five subsets.
datasets:
  - SugarCrepePP_replace_obj
  - SugarCrepePP_replace_att
  - SugarCrepePP_replace_rel
  - SugarCrepePP_swap_obj
  - SugarCrepePP_swap_att
