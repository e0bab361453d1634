"""Scoring on more than one process: worker pools, a trainer's replicas, and Hydra's launchers."""
