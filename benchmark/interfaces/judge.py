"""The capability of answering a question about images."""

from vlbench.interfaces.model import Model


class Judge(Model):
    """Answers a question about images."""
