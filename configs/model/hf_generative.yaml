# Any transformers image-text-to-text model: set model.checkpoint. Scores captions and judges diagrams.
_target_: vlbench.models.generative.Generative
name: hf_generative
checkpoint: ???
revision: null
prompt: 'Does this figure show "{caption}"? Please answer yes or no.'
processor: {}
base: null
shortcuts: true
