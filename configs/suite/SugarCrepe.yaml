# SugarCrepe: true captions against ones with a word replaced, swapped or added
task: itc
datasets:
  - name: replace
    by_rows: true
    datasets: [SugarCrepe_replace_obj, SugarCrepe_replace_att, SugarCrepe_replace_rel]
  - name: swap
    by_rows: true
    datasets: [SugarCrepe_swap_obj, SugarCrepe_swap_att]
  - name: add
    by_rows: true
    datasets: [SugarCrepe_add_obj, SugarCrepe_add_att]
