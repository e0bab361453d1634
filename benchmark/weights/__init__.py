"""Finding a checkpoint, naming its exact content, and loading it with nothing left at random."""

from vlbench.weights.checkpoint import Checkpoint, find_checkpoint, fingerprint_of
from vlbench.weights.hub import hub_file
from vlbench.weights.local import HashedFiles, digest_of
from vlbench.weights.refusals import check_keys, first_line

__all__ = [
    "Checkpoint",
    "HashedFiles",
    "check_keys",
    "digest_of",
    "find_checkpoint",
    "fingerprint_of",
    "first_line",
    "hub_file",
]
