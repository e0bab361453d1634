"""Score vision-language models on benchmarks and see where they fail."""

from vlbench.api import evaluate, load_model
from vlbench.errors import UserError
from vlbench.explaining.api import explain
from vlbench.interfaces.detector import Detector, Edit
from vlbench.interfaces.heatmap import Heatmap
from vlbench.interfaces.judge import Judge
from vlbench.interfaces.model import DualEncoder, PairScorer

__all__ = [
    "Detector",
    "DualEncoder",
    "Edit",
    "Heatmap",
    "Judge",
    "PairScorer",
    "UserError",
    "evaluate",
    "explain",
    "load_model",
]
