# CREPE: two parts of the caption are swapped
defaults: [base/crepe@_here_, _self_]
name: CREPE_swap
aspect: swap
