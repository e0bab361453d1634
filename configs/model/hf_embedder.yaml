# Any transformers image-text-to-text model as an embedder, by its last token: set model.checkpoint.
_target_: vlbench.models.hf_embedder.HfEmbedder
name: hf_embedder
checkpoint: ???
revision: null
base: null
text_template: null
image_template: null
instruction: null
image_instruction: null
strip: false
max_length: null
positions: model
resize: null
processor: {}
