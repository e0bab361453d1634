"""Executing planned cells: measuring them, and publishing their results."""
