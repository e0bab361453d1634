# Any dual encoder of transformers: model.checkpoint is a hub name or a folder.
_target_: vlbench.models.hf_dual.HfDual
name: hf_dual
checkpoint: ???
revision: null
base: null
shortcuts: true
