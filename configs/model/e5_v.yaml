# E5-V, a LLaVA-NeXT of 8B parameters that is asked to sum up its input in one word.
defaults: [hf_embedder, _self_]
name: e5_v
checkpoint: royokong/e5-v
text_template: "<|start_header_id|>user<|end_header_id|>\n\n{caption}\nSummary above sentence in one word: <|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n \n"
image_template: "<|start_header_id|>user<|end_header_id|>\n\n<image>\nSummary above image in one word: <|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n \n"
