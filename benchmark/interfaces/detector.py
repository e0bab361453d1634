"""The capability of finding edits in an image."""

from vlbench.interfaces.model import Model


class Detector(Model):
    """Classifies an image and localises the edit in it."""
