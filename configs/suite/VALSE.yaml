# VALSE: captions and foils for linguistic phenomena, in 11 files
task: itc
method: Average is the unweighted mean of the 11 files.
datasets:
  - VALSE_actant_swap
  - VALSE_action_replacement
  - VALSE_coreference_hard
  - VALSE_coreference_standard
  - VALSE_counting_adversarial
  - VALSE_counting_hard
  - VALSE_counting_small_quant
  - VALSE_existence
  - VALSE_foil_it
  - VALSE_plurals
  - VALSE_relations
