"""Runs a model over images and captions: dedupe, cache, batch."""
