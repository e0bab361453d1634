# CREPE: one part of the caption is replaced
defaults: [base/crepe@_here_, _self_]
name: CREPE_atom
aspect: atom
