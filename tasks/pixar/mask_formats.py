"""These names live in `vlbench.data.masks`, where detectors can use them too."""

from vlbench.data.masks import Levels, levels_of

__all__ = ["Levels", "levels_of"]
