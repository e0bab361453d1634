"""The built-in wrappers' own heat maps, by gradients."""
