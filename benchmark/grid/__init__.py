"""A grid of cells: expanded, named and planned up front, then run here or through a launcher."""
