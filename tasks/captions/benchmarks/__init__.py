"""Readers of the public caption benchmarks."""
