# CREPE: the caption, or a part of it, is negated
defaults: [base/crepe@_here_, _self_]
name: CREPE_negate
aspect: negate
