"""The files by which a checkpoint's weights are found, in the order in which they are tried."""

ENTRY_FILES = (
    "model.safetensors.index.json",
    "model.safetensors",
    "pytorch_model.bin.index.json",
    "pytorch_model.bin",
)
