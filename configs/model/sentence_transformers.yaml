# Any embedder or reranker of sentence-transformers: model.checkpoint is a hub name or a folder.
_target_: vlbench.models.sentence_transformer.SentenceTransformers
name: sentence_transformers
checkpoint: ???
revision: null
prompt: null
prompt_name: null
image_prompt: null
image_prompt_name: null
pooling: null
trust_remote_code: null
