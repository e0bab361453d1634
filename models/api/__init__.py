"""Judges behind an HTTP API. Nothing here imports torch."""
