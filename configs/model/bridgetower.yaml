# BridgeTower base, pre-trained: the matching head's probability.
_target_: vlbench.models.bridgetower.BridgeTower
name: bridgetower
checkpoint: BridgeTower/bridgetower-base-itm-mlm
revision: null
base: null
shortcuts: true
