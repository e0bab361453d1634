"""Judging a generated diagram against a human's, with a vision-language model as the judge."""

from vlbench.tasks.diagram.single import Settings, evaluate_diagram

__all__ = ["Settings", "evaluate_diagram"]
