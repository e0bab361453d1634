"""Runs one cell of the grid, from its config to its files."""
