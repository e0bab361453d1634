"""The one look of all sample images."""

from vlbench.drawing.layout import Line, Panel, card

__all__ = ["Line", "Panel", "card"]
