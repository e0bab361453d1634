"""Composing a cell's config with Hydra, and building what it names. It also holds the catalog, settings and suites."""
