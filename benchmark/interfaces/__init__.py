"""What models, datasets and tasks implement. Nothing here imports torch."""
